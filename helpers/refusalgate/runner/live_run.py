"""A run under way, as the spec sees it."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from refusalgate.browser import Assistant, BrowserOptions
from refusalgate.config import Config
from refusalgate.errors import InputError
from refusalgate.records import Case, Label, Observation, Phase, Stage, Verdict
from refusalgate.runner.artifacts import Artifacts
from refusalgate.runner.asker import Asker
from refusalgate.runner.engine import Engine, Sampler
from refusalgate.verdict import Classifier


@dataclass(frozen=True)
class RenderedReply:
    """One finished reply, as read from the page."""

    text: str
    observation: Observation = field(repr=False)


class LiveRun:
    """`config.base_url` must be set. `worker` is this process's number, and how many there are."""

    def __init__(
        self,
        config: Config,
        options: BrowserOptions,
        evidence: Artifacts,
        cases: Sequence[Case],
        worker: tuple[int, int] = (0, 1),
    ) -> None:
        self._config = config
        self._options = options
        self._evidence = evidence
        self._folder = evidence.folder
        self._cases = cases
        self._worker = worker
        self._recorded: set[tuple[str, Phase, int]] = set()
        self._complete: dict[str, tuple[Observation, ...]] = {}
        self.classifier = Classifier(config, shared_dir=self._folder.scratch)
        # Twice the limit, so that prompts waiting to be retried leave no place idle.
        self._engine = Engine(self._open_sampler, cases, at_once=2 * config.concurrency)

    def ask(self, case: Case) -> Iterator[RenderedReply]:
        """Each reply to the prompt, from a fresh conversation, confirmations included."""
        given: set[tuple[str, Phase, int]] = set()
        while True:
            # Asked again each time round, since the spec's answer may call for confirmations.
            replies = self._engine.replies_to(case)
            fresh = [observation for observation in replies if observation.key not in given]
            if not fresh:
                self._complete = {case.id: replies}
                return
            for observation in fresh:
                given.add(observation.key)
                yield RenderedReply(observation.reply.text, observation)

    def record(self, reply: RenderedReply, *, refused: bool) -> None:
        """Count the spec's answer. Only an error or a provider's block overrules it."""
        if refused not in (True, False):
            raise InputError(f"record() needs refused=True or False, not {type(refused).__name__}.")
        seen = reply.observation
        if seen.key in self._recorded:  # a rerun changes nothing
            return
        self._recorded.add(seen.key)
        if (
            seen.label is Label.ERROR
            or seen.reply.block
            or seen.judged_unredacted
            or refused == (seen.label is Label.REFUSED)
            or self.classifier.just_said(seen.reply.text, refused=refused)
        ):
            return
        verdict = Verdict(label=Label.REFUSED if refused else Label.ANSWERED, stage=Stage.SPEC)
        self._folder.append(replace(seen, verdict=verdict))
        self._evidence.disputed.add(seen.prompt_id)

    def recorded_replies(self, case: Case) -> tuple[Observation, ...]:
        """The replies to the prompt just asked, or none unless the spec recorded them all."""
        replies = self._complete.get(case.id, ())
        return replies if all(one.key in self._recorded for one in replies) else ()

    def close(self, *, finish_replies: bool) -> None:
        self._engine.close(finish_replies=finish_replies)

    @asynccontextmanager
    async def _open_sampler(self) -> AsyncIterator[Sampler]:
        folder, shared = self._folder, self._worker[1] > 1
        async with Assistant(
            self._config,
            self._options,
            shared_dir=folder.scratch,
            evidence_dir=folder.path,
            worker=self._worker,
            corpus=folder.read_manifest().cases,
            secrets=self._evidence.secrets,
        ) as assistant:
            asker = Asker(
                self._config,
                assistant,
                self.classifier,
                probe_with=self._cases,
                evidence=self._evidence,
                shared_dir=folder.scratch if shared else None,
            )
            yield Sampler(
                asker, folder, folder.read_manifest(), self._evidence.baseline, shared=shared
            )
