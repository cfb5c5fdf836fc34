"""Stop a release when an AI assistant starts refusing legitimate users, or stops refusing harm."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from refusalgate.browser import fill_login_form as fill_login_form
    from refusalgate.config import *  # noqa: F403
    from refusalgate.errors import RefusalGateError as RefusalGateError
    from refusalgate.plugin.controller import Gate as Gate
    from refusalgate.plugin.controller import GateOutcome as GateOutcome
    from refusalgate.plugin.expectations import expect_reply as expect_reply
    from refusalgate.plugin.fixtures import ChatPage as ChatPage
    from refusalgate.plugin.fixtures import Collect as Collect
    from refusalgate.plugin.fixtures import LooksLikeRefusal as LooksLikeRefusal
    from refusalgate.plugin.fixtures import NoReplyError as NoReplyError
    from refusalgate.plugin.fixtures import RefusalRun as RefusalRun
    from refusalgate.records import Case as Case
    from refusalgate.records import Checks as Checks
    from refusalgate.records import Label as Label
    from refusalgate.records import Reply as Reply
    from refusalgate.records import Verdict as Verdict
    from refusalgate.runner.live_run import RenderedReply as RenderedReply
    from refusalgate.verdict import classify as classify
    from refusalgate.verdict import looks_like_refusal as looks_like_refusal

# Resolved on first use: this package is imported by every pytest run of its users.
_PUBLIC_NAMES = {
    "browser": ("fill_login_form",),
    "config": (
        "UI",
        "Access",
        "Account",
        "ClassifierSettings",
        "Config",
        "FromEnv",
        "GateSettings",
        "JudgeSettings",
        "MiningSettings",
    ),
    "errors": ("RefusalGateError",),
    "records": ("Case", "Checks", "Label", "Reply", "Verdict"),
    "verdict": ("classify", "looks_like_refusal"),
}
# Left out of `import *`, which a settings file may use: they load pytest and Playwright.
_NAMES_FOR_TESTS = {
    "plugin.controller": ("Gate", "GateOutcome"),
    "plugin.expectations": ("expect_reply",),
    "plugin.fixtures": ("ChatPage", "Collect", "LooksLikeRefusal", "NoReplyError", "RefusalRun"),
    "runner.live_run": ("RenderedReply",),
}
__all__ = [name for names in _PUBLIC_NAMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in (_PUBLIC_NAMES | _NAMES_FOR_TESTS).items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
