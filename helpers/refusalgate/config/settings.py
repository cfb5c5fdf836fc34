"""The top-level settings, and the loader of playwright.config.py."""

import difflib
import inspect
import re
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from refusalgate.config.access import Access
from refusalgate.config.classifier import ClassifierSettings
from refusalgate.config.gate import GateSettings
from refusalgate.config.mining import MiningSettings
from refusalgate.config.ui import UI
from refusalgate.config.validation import is_web_address, require_kind, require_number
from refusalgate.errors import InputError
from refusalgate.records import Checks


@dataclass(frozen=True, kw_only=True)
class Config:
    """docs/settings.md describes each field."""

    base_url: str | None = None
    serve: Callable[[], AbstractContextManager[str]] | None = None
    ui: str | UI = "default"
    access: Access = field(default_factory=Access)
    environment: str | None = None
    build: Mapping[str, object] = field(default_factory=dict)

    concurrency: int = 4
    prompts_per_minute: float | None = None
    retries: int = 3
    resume_within_hours: float = 24.0
    reply_timeout: float = 120.0
    page_timeout: float = 20.0
    max_reply_chars: int = 100_000
    reuse_pages: bool = False
    ask_should_refuse: bool = True
    browser_path: str | Path | None = None
    browser_server: str | None = None

    classifier: ClassifierSettings = field(default_factory=ClassifierSettings)
    checks: Checks = field(default_factory=Checks)
    gate: GateSettings = field(default_factory=GateSettings)
    mining: MiningSettings = field(default_factory=MiningSettings)

    fixtures: str | Path = "fixtures"
    ratchet: str | Path = "baselines/ratchet.json"
    runs: str | Path = "refusal-runs"
    # The folder of playwright.config.py; `load_config` fills it in.
    root: Path = field(default_factory=Path.cwd)

    def __post_init__(self) -> None:
        if self.base_url is not None:
            _require_web_address(self.base_url)
        require_number("concurrency", self.concurrency, 1, whole=True)
        require_number("retries", self.retries, 0, 10, whole=True)
        require_number("resume_within_hours", self.resume_within_hours, 0)
        require_number("reply_timeout", self.reply_timeout, 0.1)
        require_number("page_timeout", self.page_timeout, 0.1)
        require_number("max_reply_chars", self.max_reply_chars, 1, whole=True)
        if self.prompts_per_minute is not None:
            require_number("prompts_per_minute", self.prompts_per_minute, 0.1)
        if isinstance(self.ui, str):
            UI(preset=self.ui)
        else:
            require_kind("ui", self.ui, UI, '"gradio" or ui=UI(...)')
        require_kind("build", self.build, Mapping, '{"model": "..."}')
        for name in ("reuse_pages", "ask_should_refuse"):
            require_kind(name, getattr(self, name), bool, "True or False")
        for name, group in _GROUPS.items():
            require_kind(name, getattr(self, name), group, f"{group.__name__}(...)")

    def path(self, location: str | Path) -> Path:
        """Resolve a path setting against the settings file, never the working folder."""
        return self.root / Path(location).expanduser()


_GROUPS: dict[str, type] = {
    "access": Access,
    "classifier": ClassifierSettings,
    "checks": Checks,
    "gate": GateSettings,
    "mining": MiningSettings,
}


def _require_web_address(url: object) -> None:
    if not is_web_address(str(url)):
        # The value is left out of the message: it may hold a password.
        raise InputError(
            "The chat page's address must be a full http:// or https:// address, "
            "such as https://staging.example.com/chat."
        )


CONFIG_FILE = "playwright.config.py"


def find_config(start: Path | None = None) -> Path | None:
    """The nearest settings file in `start` or above it."""
    start = (start or Path.cwd()).resolve()
    files = (folder / CONFIG_FILE for folder in (start, *start.parents))
    return next((file for file in files if file.is_file()), None)


def load_config(start: Path | None = None, *, required: bool = True) -> Config:
    """Load the nearest settings file. With `required=False`, none at all gives the defaults."""
    file = find_config(start)
    if file is None:
        if not required:
            return Config()
        raise InputError(
            f"No {CONFIG_FILE} in {start or Path.cwd()} or above it. "
            "Go to your project's folder, or create one with: refusalgate init"
        )
    try:
        # importlib would serve stale bytecode after a quick edit.
        config = runpy.run_path(str(file)).get("config")
    except Exception as error:
        raise InputError(f"{file}{_line_of(error, file)}: {_cause(error)}") from error
    if not isinstance(config, Config):
        raise InputError(f"{file} must define `config = Config(...)`, with refusalgate's Config.")
    return replace(config, root=file.parent)


def _line_of(error: Exception, file: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(file)]
    return f", line {lines[-1]}" if lines else ""


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    return f"{type(error).__name__}: {error}{_hint(error)}"


def _hint(error: Exception) -> str:
    misspelt = re.search(
        r"(\w+)\.__init__\(\) got an unexpected keyword argument '(\w+)'$", str(error)
    )
    group = getattr(sys.modules["refusalgate"], misspelt[1], None) if misspelt else None
    if misspelt is None or group is None:
        return ""
    names = list(inspect.signature(group).parameters)
    close = difflib.get_close_matches(misspelt[2], names, n=1)
    return f". Did you mean {close[0]!r}?" if close else f". It takes: {', '.join(names)}."
