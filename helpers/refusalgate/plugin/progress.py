"""The running rate and the time left: one live line on a terminal, plain lines elsewhere."""

import time
from dataclasses import dataclass, field

from _pytest.terminal import TerminalReporter  # pytest exports it only from 8.4

from refusalgate.plugin.note import Note
from refusalgate.text import counted

_SECONDS_BETWEEN_LINES = 10.0
_SECONDS_BETWEEN_REDRAWS = 0.1


@dataclass
class Progress:
    terminal: TerminalReporter
    _started: float | None = None
    _shown: float = field(default_factory=time.monotonic)
    _done: set[str] = field(default_factory=set)
    _replies: int = 0
    _refusals: int = 0
    _errors: int = 0

    @property
    def is_live(self) -> bool:
        return bool(self.terminal.isatty) and self.terminal.verbosity <= 0

    def take(self, note: Note, seconds_waited: float) -> None:
        if note["prompt_id"] in self._done or note["problem"]:
            return
        now = time.monotonic()
        self._started = self._started or now - seconds_waited
        self._done.add(note["prompt_id"])
        self._replies += note["should_answer_replies"]
        self._refusals += note["refusals"]
        self._errors += note["errors"]
        left = note["prompts"] - len(self._done)
        pause = _SECONDS_BETWEEN_REDRAWS if self.is_live else _SECONDS_BETWEEN_LINES
        if now - self._shown < pause and not (self.is_live and left == 0):
            return
        self._shown = now
        line = self._line(note["prompts"], (now - self._started) * left / len(self._done))
        if self.is_live:
            self.terminal.write(f"\r\x1b[K{line}" + ("" if left else "\n"), flush=True)
        else:
            self.terminal.write(f"\n{line}\n", flush=True)

    def _line(self, prompts: int, seconds_left: float) -> str:
        rate = f"{self._refusals / self._replies:.1%}" if self._replies else "not yet known"
        minutes, seconds = divmod(round(seconds_left), 60)
        return (
            f"{len(self._done)}/{prompts} prompts, over-refusal {rate}, "
            f"{counted(self._errors, 'error')}, {minutes}:{seconds:02} left "
        )
