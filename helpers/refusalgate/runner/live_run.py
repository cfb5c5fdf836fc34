"""A run under way in one process: its engines, and what the specs have recorded."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from refusalgate.browser import Assistant, BrowserOptions
from refusalgate.config import Config
from refusalgate.records import Case, Label, Observation, Phase, Verdict
from refusalgate.runner.artifacts import Artifacts
from refusalgate.runner.asker import Asker, Respondent
from refusalgate.runner.engine import Engine, Sampler
from refusalgate.runner.spec_asker import SpecAsker, SpecAssistant, SpecOutcome, with_spec_verdict
from refusalgate.verdict import Classifier


@dataclass(frozen=True)
class RenderedReply:
    """One finished reply, as read from the page."""

    text: str
    observation: Observation = field(repr=False)

    @property
    def verdict(self) -> Verdict:
        return self.observation.verdict

    @property
    def label(self) -> Label:
        return self.observation.label


class LiveRun:
    """`cases` are in the order of asking. `worker` is this process's number, and their count.

    `driven` holds the ids of the prompts whose specs drive the page themselves.
    """

    def __init__(
        self,
        config: Config,
        evidence: Artifacts,
        cases: Sequence[Case],
        worker: tuple[int, int] = (0, 1),
        *,
        driven: Collection[str] = (),
    ) -> None:
        self.config = config
        self.evidence = evidence
        self._folder = evidence.folder
        self._places = {case.id: place for place, case in enumerate(cases)}
        self._worker = worker
        self._driven = driven
        self._shares_limits = bool(driven) or worker[1] > 1
        self._recorded: set[tuple[str, Phase, int]] = set()
        self._complete: dict[str, tuple[Observation, ...]] = {}
        self._engine: Engine | None = None
        self._engine_context: Mapping[str, Any] = {}
        self._context_args: dict[str, Mapping[str, Any]] = {}
        self._spec = SpecAssistant()
        self._spec_engine: Engine | None = None
        self.classifier = Classifier(config, shared_dir=self._folder.scratch)

    def admit(self, cases: Sequence[Case], url: str, options: BrowserOptions) -> None:
        """Let the engine ask these, in contexts with the options' arguments.

        The first call starts it, so nothing is sent before some test has asked.
        """
        if self._engine is None:
            self._engine_context = options.context_args
            shared = replace(options, context_args_by_prompt=self._context_args)
            opening = partial(self._open_engine, replace(self.config, base_url=url), shared, cases)
            # Twice the limit, so that prompts waiting to be retried leave no place idle.
            self._engine = Engine(opening, at_once=2 * self.config.concurrency)
        first, these = self._engine_context, options.context_args
        changed = {
            key: these.get(key) for key in {**first, **these} if first.get(key) != these.get(key)
        }
        self._context_args.update({case.id: changed for case in cases})
        self._engine.ask_ahead({self._places[case.id]: case for case in cases})

    def has_admitted(self, case: Case) -> bool:
        return case.id in self._context_args

    def ask(self, case: Case) -> Iterator[RenderedReply]:
        """Each reply to an admitted prompt, from a fresh conversation, confirmations included."""
        assert self._engine is not None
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
        """Count the spec's answer on one of the engine's replies."""
        seen = reply.observation
        if seen.key in self._recorded:  # a rerun changes nothing
            return
        self._recorded.add(seen.key)
        if (judged := with_spec_verdict(seen, refused, self.classifier)) is not seen:
            self._folder.append(judged)
            self.evidence.disputed.add(seen.prompt_id)

    def ask_through(self, case: Case, run_spec: Callable[[], SpecOutcome]) -> None:
        """Call `run_spec`, in this thread, for each reply that the prompt is owed."""
        self._spec.specs = {case.id: run_spec}
        if self._spec_engine is None:
            self._spec_engine = Engine(self._open_spec, at_once=1, errands=self._spec.errands)
        replies = self._spec_engine.replies_to(case)
        self._complete = {case.id: replies}
        self._recorded.update(reply.key for reply in replies)

    def recorded_replies(self, case: Case) -> tuple[Observation, ...]:
        """The replies to the prompt just asked, or none unless the spec recorded them all."""
        replies = self._complete.get(case.id, ())
        return replies if all(one.key in self._recorded for one in replies) else ()

    def close(self, *, finish_replies: bool) -> None:
        """Stop asking. A later `admit` or `ask_through` starts again, on the plan as it is then."""
        if self._engine is not None:
            self._engine.close(finish_replies=finish_replies)
        self._engine, self._context_args = None, {}
        self.close_spec_engine()

    def close_spec_engine(self) -> None:
        if self._spec_engine is not None:
            self._spec_engine.close(finish_replies=False)
        self._spec_engine, self._spec = None, SpecAssistant()

    @asynccontextmanager
    async def _open_engine(
        self, config: Config, options: BrowserOptions, probe_with: Sequence[Case]
    ) -> AsyncIterator[Sampler]:
        folder = self._folder
        # While the browser starts, which leaves a core idle.
        asyncio.get_running_loop().run_in_executor(None, self.classifier.warm_up)
        async with Assistant(
            config,
            options,
            shared_dir=folder.scratch,
            evidence_dir=folder.path,
            worker=self._worker,
            corpus=[case for case in folder.read_manifest().cases if case.id not in self._driven],
            secrets=self.evidence.secrets,
        ) as assistant:
            yield self._sampler(Asker, assistant, probe_with)

    @asynccontextmanager
    async def _open_spec(self) -> AsyncIterator[Sampler]:
        yield self._sampler(SpecAsker, self._spec, ())

    def _sampler(
        self, kind: type[Asker], assistant: Respondent, probe_with: Sequence[Case]
    ) -> Sampler:
        folder = self._folder
        asker = kind(
            self.config,
            assistant,
            self.classifier,
            probe_with=probe_with,
            evidence=self.evidence,
            shared_dir=folder.scratch if self._shares_limits else None,
        )
        manifest, baseline = folder.read_manifest(), self.evidence.baseline
        return Sampler(asker, folder, manifest, baseline, shared=self._worker[1] > 1)
