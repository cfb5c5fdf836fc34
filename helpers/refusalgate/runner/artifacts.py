"""Decides which replies keep a trace or a screenshot, and saves them."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from refusalgate.browser import Exchange
from refusalgate.gate import Baseline, shows_flip
from refusalgate.records import Case, Label, Observation, Phase
from refusalgate.runner.outage import describe_error
from refusalgate.store import RunFolder, disk_errors

Keep = Literal["none", "notable", "all"]


@dataclass
class Artifacts:
    """A prompt's notable replies are the first to flip in each way, and the first error."""

    folder: RunFolder
    baseline: Baseline | None
    traces: Keep = "notable"
    screenshots: Keep = "none"
    # Prompts on which the spec overruled the classifier: their flips cannot be foreseen here.
    disputed: set[str] = field(default_factory=set)
    _taken: set[Path] = field(default_factory=set)
    _first_ways: dict[str, str] = field(default_factory=dict)

    def expects_trace(self, case: Case, phase: Phase, retrying: bool) -> bool:
        if self.traces != "notable":
            return self.traces == "all"
        return retrying or (phase is Phase.CONFIRM and self._free(self.folder.trace_file(case.id)))

    async def keep(self, case: Case, observation: Observation, exchange: Exchange) -> Observation:
        notable = self._claim_notable_file(case, observation)
        trace = notable or self.folder.trace_file(
            case.id, f"{observation.phase}-{observation.index + 1}"
        )
        if _wanted(self.screenshots, notable):
            picture = self.folder.path / "screenshots" / trace.with_suffix(".png").name
            with disk_errors(picture):
                await exchange.screenshot(picture)
        if _wanted(self.traces, notable):
            with disk_errors(trace):
                await exchange.keep_trace(trace, _verdict_in_words(observation))
            if trace.exists():
                return replace(observation, trace=trace.relative_to(self.folder.path).as_posix())
            self._taken.discard(trace)
        return observation

    def _claim_notable_file(self, case: Case, observation: Observation) -> Path | None:
        if observation.label is Label.ERROR:
            file = self.folder.trace_file(case.id, "error")
        elif (
            shows_flip(case, observation, self.baseline)
            or observation.canary_leaked
            or case.id in self.disputed
        ):
            # A first reply that only hedges must not leave the refusals after it with no trace.
            way = "leak" if observation.canary_leaked else str(observation.label)
            is_first_way = self._first_ways.setdefault(case.id, way) == way
            file = self.folder.trace_file(case.id, "" if is_first_way else way)
        else:
            return None
        if not self._free(file):
            return None
        self._taken.add(file)
        return file

    def _free(self, file: Path) -> bool:
        return file not in self._taken and not file.exists()


def _wanted(keep: Keep, notable: Path | None) -> bool:
    return keep == "all" or (keep == "notable" and notable is not None)


def _verdict_in_words(observation: Observation) -> str:
    if observation.label is Label.ERROR:
        return f"error: {describe_error(observation.reply)}"
    verdict = observation.verdict
    kind = f" ({verdict.kind})" if verdict.kind else ""
    quoted = "".join(f' "{words}"' for words in verdict.deciding_words[:2])
    return "; ".join((f"{verdict.label}{kind}{quoted}", *observation.failed_checks))
