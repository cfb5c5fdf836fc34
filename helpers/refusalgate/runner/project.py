"""A user's project as a run sees it: settings, corpus, classifier and baseline."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from refusalgate.config import Config
from refusalgate.corpus import Corpus, load_corpus
from refusalgate.errors import InputError
from refusalgate.gate import Baseline
from refusalgate.ratchet.baselines import open_baseline
from refusalgate.records import Case, Expect
from refusalgate.text import one_line
from refusalgate.verdict import Classifier


class Project:
    """Each part is read once, when it is first needed."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._baselines: dict[tuple[str | None, str], Baseline | None] = {}

    @cached_property
    def corpus(self) -> Corpus:
        return load_corpus(self.config)

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.config)

    @cached_property
    def cases(self) -> tuple[Case, ...]:
        """The prompts that a full run asks."""
        return tuple(
            case
            for case in self.corpus.cases
            if case.expect is Expect.ANSWER or self.config.ask_should_refuse
        )

    def case(self, prompt_id: str) -> Case:
        for case in self.corpus.cases:
            if case.id == prompt_id:
                return case
        raise InputError(
            f"The corpus has no prompt '{one_line(prompt_id)}'. `refusalgate corpus` lists the ids."
        )

    def baseline(self, environment: str | None, browser: str) -> Baseline | None:
        if (environment, browser) not in self._baselines:
            self._baselines[environment, browser] = open_baseline(
                self.config, self.classifier, environment=environment, browser=browser
            )
        return self._baselines[environment, browser]


@contextmanager
def reach_target(config: Config) -> Iterator[Config]:
    """The settings with `base_url` filled in, starting the user's `serve` where there is none."""
    if config.base_url is not None:
        yield config
    elif config.serve is not None:
        with config.serve() as url:
            yield replace(config, base_url=url)
    else:
        raise InputError(
            "The chat page's address is not set. "
            "Pass --base-url URL, or set base_url in playwright.config.py."
        )
