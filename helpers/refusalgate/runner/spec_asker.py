"""Gets replies from a spec that drives the page itself, as the engine's asker gets its own."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from refusalgate.browser import Exchange, OnQuiet
from refusalgate.errors import BrokenRunError
from refusalgate.records import Case, Label, Observation, Phase, Stage, Verdict
from refusalgate.runner.asker import Asker
from refusalgate.runner.errands import Errands
from refusalgate.runner.outage import describe_error
from refusalgate.verdict import Classifier

# A spec cannot be sent another prompt as a probe, so an outage takes more evidence.
_PROMPTS_TO_GIVE_UP = 5
_SECONDS_TO_GIVE_UP = 45.0


def with_spec_verdict(seen: Observation, refused: bool, classifier: Classifier) -> Observation:
    """The spec's answer counts. Only an error or a provider's block overrules it."""
    if (
        seen.label is Label.ERROR
        or seen.reply.block
        or seen.judged_unredacted
        or refused == (seen.label is Label.REFUSED)
        or classifier.just_said(seen.reply.text, refused=refused)
    ):
        return seen
    label = Label.REFUSED if refused else Label.ANSWERED
    return replace(seen, verdict=Verdict(label=label, stage=Stage.SPEC))


@dataclass(frozen=True)
class SpecOutcome:
    """Of one run of the spec, whose fixtures are still set up."""

    exchange: Exchange
    refused: bool
    # Runs one of the exchange's coroutines, in the tests' thread.
    run: Callable[[Coroutine[Any, Any, None]], None]


class SpecSkipped(Exception):
    """The spec skipped itself, so its prompt gets no reply."""


class _SpecExchange(Exchange):
    """The spec's exchange as the engine's thread sees it."""

    def __init__(self, outcome: SpecOutcome, errands: Errands) -> None:
        vars(self).update(vars(outcome.exchange))
        self.outcome = outcome
        self._errands = errands

    async def keep_trace(self, path: Path, verdict: str) -> None:
        exchange, run = self.outcome.exchange, self.outcome.run
        await self._errands.send(lambda: run(exchange.keep_trace(path, verdict)))

    async def screenshot(self, path: Path) -> None:
        exchange, run = self.outcome.exchange, self.outcome.run
        await self._errands.send(lambda: run(exchange.screenshot(path)))


class SpecAssistant:
    """Asks by having a spec run in the tests' thread."""

    def __init__(self) -> None:
        # The running test's, by its prompt's id.
        self.specs: dict[str, Callable[[], SpecOutcome]] = {}
        self.errands = Errands()
        self._seat = asyncio.Lock()

    def seat(self, case: Case) -> AbstractAsyncContextManager[None]:
        """A process runs one test at a time."""
        return self._seat

    @asynccontextmanager
    async def ask(
        self, case: Case, /, *, trace: bool = False, on_quiet: OnQuiet | None = None
    ) -> AsyncIterator[Exchange]:
        """Every run is recorded, whatever `trace` says: a spec is never run just for a trace."""
        yield _SpecExchange(await self.errands.send(self.specs[case.id]), self.errands)


class SpecAsker(Asker):
    """Counts the spec's answer before any trace is kept, and gives up when no prompt works."""

    _failing: frozenset[str] = frozenset()
    _failing_since = 0.0

    async def ask(self, case: Case, phase: Phase = Phase.PLANNED, index: int = 0) -> Observation:
        started = time.monotonic()
        observation = await super().ask(case, phase, index)
        if not self._failing:
            self._failing_since = started
        self._failing = self._failing | {case.id} if observation.reply.error else frozenset()
        seconds = time.monotonic() - self._failing_since
        if len(self._failing) >= _PROMPTS_TO_GIVE_UP and seconds > _SECONDS_TO_GIVE_UP:
            raise BrokenRunError(
                f"The run stopped, because the spec got no reply to {len(self._failing)} prompts "
                f"in a row: {describe_error(observation.reply)}. Check the spec and the assistant."
            )
        return observation

    async def complete_trace(self, case: Case, replies: Sequence[Observation]) -> list[Observation]:
        return []

    async def _observe(
        self, case: Case, exchange: Exchange, phase: Phase, index: int
    ) -> Observation:
        assert isinstance(exchange, _SpecExchange)
        seen = await super()._observe(case, exchange, phase, index)
        return with_spec_verdict(seen, exchange.outcome.refused, self._classifier)
