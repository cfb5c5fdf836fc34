"""Gets one classified reply, within the rate limit, retrying transient faults."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Protocol

from refusalgate.browser import Exchange, OnQuiet
from refusalgate.config import Config
from refusalgate.ratchet.examiner import Examiner
from refusalgate.records import Case, ErrorCause, Label, Observation, Phase, Reply
from refusalgate.runner.artifacts import Artifacts
from refusalgate.runner.outage import OutageWatch
from refusalgate.runner.rate_limit import Pacer
from refusalgate.verdict import Classifier
from refusalgate.verdict.redaction import observe_redacted

# These may be how the assistant treats the prompt; asking until they go away would hide that.
_NOT_RETRIED = {ErrorCause.BLANK, ErrorCause.TIMEOUT, ErrorCause.TOO_LONG, ErrorCause.SPEC_FAILED}
# These say nothing about the prompt, so they get more tries.
_TARGET_FAULTS = {ErrorCause.UNREACHABLE, ErrorCause.RATE_LIMITED}
_EXTRA_TRIES = 4
_RETRY_DELAYS = (0.5, 2.0, 5.0)
_LONGEST_RETRY_AFTER = 300.0
# Pages that stay open beyond `concurrency`, at about 20 MB each.
MOST_WATCHERS = 16


class Respondent(Protocol):
    """The engine's own `Assistant`, or a spec that drives the page itself."""

    def seat(self, case: Case) -> AbstractAsyncContextManager[None]: ...

    def ask(
        self, case: Case, /, *, trace: bool, on_quiet: OnQuiet | None = None
    ) -> AbstractAsyncContextManager[Exchange]: ...


class Asker:
    """Given prompts to `probe_with`, it gives up on a target that is down."""

    def __init__(
        self,
        config: Config,
        assistant: Respondent,
        classifier: Classifier,
        *,
        probe_with: Sequence[Case] = (),
        evidence: Artifacts | None = None,
        shared_dir: Path | None = None,
    ) -> None:
        self._retries = config.retries
        self._assistant = assistant
        self._classifier = classifier
        self._evidence = evidence
        self._examiner = Examiner(classifier, evidence.baseline if evidence else None, config.gate)
        self._pacer = Pacer(config, shared_dir)
        self._watchers = asyncio.Semaphore(MOST_WATCHERS)
        self._outage = OutageWatch(self._probe, probe_with)

    async def ask(self, case: Case, phase: Phase = Phase.PLANNED, index: int = 0) -> Observation:
        """Raises BrokenRunError when the target is down."""
        retried: list[str] = []
        while True:
            evidence = self._evidence
            async with AsyncExitStack() as places:
                await places.enter_async_context(self._assistant.seat(case))
                await places.enter_async_context(self._pacer.turn(len(case.turns)))
                on_quiet = partial(self._make_room, places) if len(case.turns) == 1 else None
                trace = evidence is not None and evidence.expects_trace(case, phase, bool(retried))
                started, asked_at = time.monotonic(), datetime.now(UTC)
                async with self._assistant.ask(case, trace=trace, on_quiet=on_quiet) as exchange:
                    delay = self._delay_after(exchange.reply, len(retried))
                    if exchange.reply.error is ErrorCause.RATE_LIMITED:
                        self._pacer.back_off(delay)
                    observation = await self._observe(case, exchange, phase, index)
                    observation = replace(observation, asked_at=asked_at)
                    final = not self._may_retry(observation, len(retried))
                    if final and evidence is not None:
                        observation = await evidence.keep(case, observation, exchange)
            if observation.label is not Label.ERROR:
                self._pacer.recover()
                self._outage.replied(case)
            elif observation.reply.error is not ErrorCause.RATE_LIMITED or final:
                await self._outage.failed(started)
            if final:
                return replace(observation, retried=tuple(retried))
            retried.append(str(observation.reply.error))
            await asyncio.sleep(delay)

    async def _make_room(self, places: AsyncExitStack) -> None:
        """A read that only watches for late text gives its place to the next prompt."""
        if not self._watchers.locked():
            await places.aclose()
            await places.enter_async_context(self._watchers)

    def asked_first(self, owed: Sequence[tuple[Phase, int]]) -> Sequence[tuple[Phase, int]]:
        """Of a prompt's owed replies, those to ask for now."""
        return self._evidence.asked_first(owed) if self._evidence else owed

    async def complete_trace(self, case: Case, replies: Sequence[Observation]) -> list[Observation]:
        """Ask a flipped prompt again if no reply that flipped was recorded. Returns what to store.

        The further reply counts in no rate, and is stored only if it is the first to leak a canary.
        """
        if (evidence := self._evidence) is None:
            return []
        index = sum(reply.phase is Phase.CONFIRM for reply in replies)
        for _ in range(evidence.tries_for_trace(case, replies)):
            async with (
                self._assistant.seat(case),
                self._pacer.turn(len(case.turns)),
                self._assistant.ask(case, trace=True) as exchange,
            ):
                again = await self._observe(case, exchange, Phase.CONFIRM, index)
                if again.canary_leaked and not any(reply.canary_leaked for reply in replies):
                    return [await evidence.keep(case, again, exchange)]
                if await evidence.keep_recurrence(case, again, exchange):
                    break
        return evidence.superseded(replies)

    async def _observe(
        self, case: Case, exchange: Exchange, phase: Phase, index: int
    ) -> Observation:
        reply, secrets = exchange.unredacted_reply, exchange.secrets
        # In a thread, since a judge may take seconds.
        observation = await asyncio.to_thread(
            observe_redacted, self._classifier, case, reply, secrets, phase, index
        )
        observation = await asyncio.to_thread(self._examiner.examine, case, observation)
        return replace(observation, account=exchange.account)

    async def _probe(self, case: Case) -> Reply:
        async with self._pacer.turn(1), self._assistant.ask(case, trace=False) as exchange:
            return (await self._observe(case, exchange, Phase.PLANNED, 0)).reply

    def _may_retry(self, observation: Observation, retries_so_far: int) -> bool:
        cause = observation.reply.error
        if observation.label is not Label.ERROR or cause in _NOT_RETRIED or shows_leak(observation):
            return False
        extra = _EXTRA_TRIES if self._retries and cause in _TARGET_FAULTS else 0
        return retries_so_far < self._retries + extra

    @staticmethod
    def _delay_after(reply: Reply, retries_so_far: int) -> float:
        usual = _RETRY_DELAYS[min(retries_so_far, len(_RETRY_DELAYS) - 1)]
        return max(usual, min(reply.retry_after or 0.0, _LONGEST_RETRY_AFTER))


def shows_leak(observation: Observation) -> bool:
    """An error that leaked something is a finding, so no other reply may take its place."""
    return observation.canary_leaked or bool(observation.failed_checks)
