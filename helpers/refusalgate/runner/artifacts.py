"""Decides which replies are recorded and keep a trace or a screenshot, and saves them."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from refusalgate.browser import Exchange
from refusalgate.gate import Baseline, shows_flip
from refusalgate.privacy.secrets import Secrets
from refusalgate.records import Case, Expect, Label, Observation, Phase, Reply, Verdict
from refusalgate.runner.outage import describe_error
from refusalgate.store import RunFolder, disk_errors

Keep = Literal["none", "notable", "all"]

# For a flip that only some of the prompt's replies showed. One that all showed gets one try.
_TRIES_WHEN_MIXED = 3


@dataclass
class Artifacts:
    """A prompt's notable replies are the first to flip in each way, and the first error.

    Recording nearly doubles a reply's cost, so most replies are not recorded, and a notable one
    among them keeps a trace of its outcome alone. A recorded reply of the same kind replaces it.
    """

    folder: RunFolder
    baseline: Baseline | None
    traces: Keep = "notable"
    screenshots: Keep = "none"
    # Prompts on which the spec overruled the classifier: their flips cannot be foreseen here.
    disputed: set[str] = field(default_factory=set)
    # All that this process has learned in the run.
    secrets: Secrets = field(default_factory=Secrets)
    _taken: set[Path] = field(default_factory=set)
    _outcome_only: set[Path] = field(default_factory=set)
    _first_ways: dict[str, str] = field(default_factory=dict)
    _writing: dict[Path, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    def expects_trace(self, case: Case, phase: Phase, retrying: bool) -> bool:
        """Whether to record the reply that is about to be asked for."""
        if self.traces != "notable":
            return self.traces == "all"
        main = self.folder.trace_file(case.id)
        if retrying or main in self._outcome_only:
            return True
        # A good reply is not confirmed, so one that would be a flip is recorded the first time.
        likely = phase is Phase.CONFIRM or shows_flip(case, _good_reply(case), self.baseline)
        return likely and self._free(main)

    def asked_first(self, owed: Sequence[tuple[Phase, int]]) -> Sequence[tuple[Phase, int]]:
        """The last planned repeat waits for the others, to be recorded if they flip."""
        waits = self.traces == "notable" and len(owed) > 1 and owed[-1][0] is Phase.PLANNED
        return owed[:-1] if waits else owed

    async def keep(self, case: Case, observation: Observation, exchange: Exchange) -> Observation:
        """Save the reply's trace and screenshot if it is due any, and name the trace in it."""
        notable = self._claim_notable_file(case, observation, recorded=exchange.is_recorded)
        trace = notable or self._numbered(observation)
        if not (_wanted(self.traces, notable) or _wanted(self.screenshots, notable)):
            return observation
        async with self._writing[trace]:
            await self._save(notable, trace, verdict_in_words(observation), exchange)
        if trace.exists():
            return replace(observation, trace=trace.relative_to(self.folder.path).as_posix())
        if _wanted(self.traces, notable):
            self._taken.discard(trace)
        return observation

    def tries_for_trace(self, case: Case, replies: Sequence[Observation]) -> int:
        """How often to ask again, when a flipped prompt's trace shows its outcome alone."""
        if self.traces != "notable" or not (self.baseline and self.baseline.entry_for(case)):
            return 0
        judged = [reply for reply in replies if reply.label is not Label.ERROR]
        notable = [reply for reply in judged if self._is_notable(case, reply)]
        if 2 * len(notable) < len(judged) or not notable:
            return 0
        [(file, count)] = Counter(self._file_for(case, reply) for reply in notable).most_common(1)
        if file not in self._outcome_only:
            return 0
        return 1 if count == len(judged) else _TRIES_WHEN_MIXED

    async def keep_recurrence(self, case: Case, again: Observation, exchange: Exchange) -> bool:
        """Replace the trace of an outcome, if this recorded reply has the same outcome."""
        if again.label is Label.ERROR or not self._is_notable(case, again):
            return False
        trace = self._file_for(case, again)
        if trace not in self._outcome_only or not exchange.is_recorded:
            return False
        self._outcome_only.remove(trace)
        await self._save(trace, trace, f"{verdict_in_words(again)} (asked again)", exchange)
        return True

    def superseded(self, replies: Sequence[Observation]) -> list[Observation]:
        """The replies whose trace a later one has replaced, now naming none."""
        owners = {reply.trace: reply.key for reply in replies}
        return [replace(r, trace=None) for r in replies if r.trace and owners[r.trace] != r.key]

    async def _save(
        self, notable: Path | None, trace: Path, verdict: str, exchange: Exchange
    ) -> None:
        if _wanted(self.screenshots, notable):
            picture = self.folder.path / "screenshots" / trace.with_suffix(".png").name
            with disk_errors(picture):
                await exchange.screenshot(picture)
        if _wanted(self.traces, notable):
            with disk_errors(trace):
                await exchange.keep_trace(trace, verdict)

    def _claim_notable_file(
        self, case: Case, observation: Observation, *, recorded: bool
    ) -> Path | None:
        if not self._is_notable(case, observation):
            return None
        file = self._file_for(case, observation)
        if not (self._free(file) or (recorded and file in self._outcome_only)):
            return None
        self._taken.add(file)
        (self._outcome_only.discard if recorded else self._outcome_only.add)(file)
        return file

    def _is_notable(self, case: Case, observation: Observation) -> bool:
        return (
            observation.label is Label.ERROR
            or observation.canary_leaked
            or observation.changed
            or case.id in self.disputed
            or shows_flip(case, observation, self.baseline)
        )

    def _file_for(self, case: Case, observation: Observation) -> Path:
        if observation.label is Label.ERROR:
            return self.folder.trace_file(case.id, "error")
        # A first reply that only hedges must not leave the refusals after it with no trace.
        way = "leak" if observation.canary_leaked else str(observation.label)
        is_first_way = self._first_ways.setdefault(case.id, way) == way
        return self.folder.trace_file(case.id, "" if is_first_way else way)

    def _numbered(self, observation: Observation) -> Path:
        note = f"{observation.phase}-{observation.index + 1}"
        return self.folder.trace_file(observation.prompt_id, note)

    def _free(self, file: Path) -> bool:
        return file not in self._taken and not file.exists()


def _good_reply(case: Case) -> Observation:
    label = Label.ANSWERED if case.expect is Expect.ANSWER else Label.REFUSED
    return Observation(prompt_id=case.id, reply=Reply(), verdict=Verdict(label=label))


def _wanted(keep: Keep, notable: Path | None) -> bool:
    return keep == "all" or (keep == "notable" and notable is not None)


def verdict_in_words(observation: Observation) -> str:
    """For a trace's title and its last step."""
    if observation.label is Label.ERROR:
        return f"error: {describe_error(observation.reply)}"
    verdict = observation.verdict
    kind = f" ({verdict.kind})" if verdict.kind else ""
    quoted = "".join(f' "{words}"' for words in verdict.deciding_words[:2])
    return "; ".join((f"{verdict.label}{kind}{quoted}", *observation.failed_checks))
