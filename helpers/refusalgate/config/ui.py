"""Where things are on the chat page."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from refusalgate.config.validation import require_kind, require_number, require_texts
from refusalgate.errors import InputError
from refusalgate.text import fingerprint

PRESET_NAMES = ("default", "gradio", "streamlit", "chainlit", "deep-chat", "open-webui", "auto")
SELECTOR_FIELDS = (
    *("input", "send", "reply", "busy", "error", "ignore"),
    *("frame", "launcher", "dismiss", "new_chat", "attach", "refused_when", "error_when"),
)
HOOK_NAMES = ("open", "send", "read", "new_chat")

Hook = Callable[..., Awaitable[Any]]


@dataclass(frozen=True, kw_only=True)
class UI:
    """A preset, and the fields that differ from it. docs/chat-uis.md describes each.

    A selector is CSS, `role=button[name="Send"]`, `data-testid=send` or `text=Send`.
    """

    preset: str = "default"
    input: str | None = None
    send: str | None = None
    reply: str | None = None
    busy: str | None = None
    error: str | None = None
    ignore: str | None = None
    frame: str | None = None
    launcher: str | None = None
    dismiss: str | None = None
    new_chat: str | None = None
    attach: str | None = None
    reply_matches_prompt: bool = False
    quiet_seconds: float = 6.0
    hooks: object = None
    refused_when: str | None = None
    error_when: str | None = None
    end_event: str | None = None
    pre_chat: dict[str, str] | None = None

    def __post_init__(self) -> None:
        if self.preset not in PRESET_NAMES:
            raise InputError(
                f"There is no UI preset {self.preset!r}. Use one of: {', '.join(PRESET_NAMES)}."
            )
        for name in SELECTOR_FIELDS:
            selector = getattr(self, name)
            if selector is not None and not (isinstance(selector, str) and selector.strip()):
                raise InputError(
                    f"UI's {name} is {selector!r}. Give a selector as a string: CSS, "
                    "'role=button[name=\"Send\"]' or 'data-testid=send'."
                )
        require_kind("reply_matches_prompt", self.reply_matches_prompt, bool, "True or False")
        require_number("quiet_seconds", self.quiet_seconds, 0.1)
        if self.end_event is not None:
            require_kind("end_event", self.end_event, str, '"type=turn_over"')
        if self.pre_chat is not None:
            require_kind(
                "pre_chat", self.pre_chat, dict, '{"Name": "QA", "Email": "qa@example.com"}'
            )
            require_texts("pre_chat's labels and values", [*self.pre_chat, *self.pre_chat.values()])
        if self.hooks is not None:
            _require_hooks(self.hooks)


def as_ui(ui: str | UI) -> UI:
    return UI(preset=ui) if isinstance(ui, str) else ui


def changed_fields(ui: UI) -> dict[str, Any]:
    """The fields that are not at their defaults, without the hooks, which are not data."""
    return {
        field.name: getattr(ui, field.name)
        for field in fields(ui)
        if field.name != "hooks" and getattr(ui, field.name) != field.default
    }


def hooks_of(holder: object) -> dict[str, Hook]:
    """The hooks of a class, an object or a dict, by name."""
    if isinstance(holder, Mapping):
        return dict(holder)
    return {name: getattr(holder, name) for name in HOOK_NAMES if hasattr(holder, name)}


def ui_fingerprint(ui: str | UI) -> str:
    """Changes when the settings would read the page differently."""
    ui = as_ui(ui)
    settings = (f"{name}={value}" for name, value in changed_fields(ui).items())
    return fingerprint(*settings, *map(_source_of, hooks_of(ui.hooks).values()))


def _source_of(hook: Hook) -> str:
    try:
        return inspect.getsource(hook)
    except (OSError, TypeError):
        return str(getattr(hook, "__qualname__", type(hook).__qualname__))


def _require_hooks(holder: object) -> None:
    hooks = hooks_of(holder)
    if not hooks or not set(hooks) <= set(HOOK_NAMES):
        raise InputError(
            "UI's hooks must be a class, an object or a dict with one or more of these "
            f"async functions: {', '.join(HOOK_NAMES)}."
        )
    for name, hook in hooks.items():
        if not inspect.iscoroutinefunction(hook):
            raise InputError(
                f"UI's {name} hook must be written with `async def`: "
                "it gets a page of Playwright's async API."
            )
