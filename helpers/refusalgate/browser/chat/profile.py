"""What a run knows about its chat page."""

import json
from dataclasses import dataclass, field, replace

from refusalgate.browser.chat.idle_watch import IdleWatch, OpenPage
from refusalgate.browser.chat.presets import MARKERS, PRESETS, with_preset
from refusalgate.config import UI, Config
from refusalgate.config.ui import as_ui, changed_fields, ui_fingerprint

_WATCH_FACTOR = 3


@dataclass
class Experience:
    """What earlier replies of this run have shown about the page."""

    reply_selector_works: bool = False
    new_chat_keeps_history: bool = False
    # Paths whose streams close with an end event, so that one without it was cut off.
    paths_with_end_event: set[str] = field(default_factory=set)
    # Kinds of timer that ran out after a reply without adding to it, and are not waited for again.
    idle_timers: set[str] = field(default_factory=set)
    # The longest that a reply has stood still and then gone on, where nothing said that it would.
    longest_stall: float = 0.0
    # Text has come after the page's end signal, so every read is provisional.
    distrusts_ends: bool = False


@dataclass
class ChatProfile:
    ui: UI
    idle: IdleWatch
    probe_reply: str | None = None
    experience: Experience = field(default_factory=Experience)
    # The probe found no end signal.
    is_provisional: bool = False

    @property
    def quiet_seconds(self) -> float:
        """The silence after which a provisional read makes room for other prompts."""
        return max(self.ui.quiet_seconds, self.experience.longest_stall)

    @property
    def watch_seconds(self) -> float:
        """The silence after which a provisional read stops watching for late text."""
        return _WATCH_FACTOR * self.quiet_seconds

    @property
    def framework(self) -> str | None:
        return self.ui.preset if self.ui.preset in MARKERS else None

    @property
    def fingerprint(self) -> str:
        return ui_fingerprint(self.ui)

    def to_json(self) -> str:
        """For the other workers of the same run, which have the same settings and so the hooks."""
        return json.dumps({"ui": changed_fields(self.ui), "probe_reply": self.probe_reply})

    @classmethod
    def from_json(
        cls, text: str, config: Config, open_page: OpenPage | None = None
    ) -> "ChatProfile":
        """Without `open_page` there is no idle page to learn a late greeting from."""
        shared = json.loads(text)
        ui = UI(**shared["ui"], hooks=as_ui(config.ui).hooks)
        return cls(ui, IdleWatch(config, open_page), shared["probe_reply"])


def unprobed_profile(config: Config) -> ChatProfile:
    """From the settings alone, with no idle page."""
    return ChatProfile(with_preset(as_ui(config.ui)), IdleWatch(config, None))


def ui_source(profile: ChatProfile) -> str:
    """The expression to write after `ui=`: the preset, and only what differs from it."""
    ui = profile.ui
    preset = changed_fields(with_preset(replace(PRESETS[ui.preset], preset=ui.preset)))
    own = {name: value for name, value in changed_fields(ui).items() if value != preset.get(name)}
    if not own:
        return _literal(ui.preset)
    named = {"preset": ui.preset} if profile.framework else {}
    lines = (f"    {name}={_literal(value)},\n" for name, value in (named | own).items())
    return f"UI(\n{''.join(lines)})"


def _literal(value: object) -> str:
    text = repr(value)
    return f'"{text[1:-1]}"' if text.startswith("'") and '"' not in text else text
