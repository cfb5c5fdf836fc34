"""Asks prompts outside any run, for `ask` and `explain`. Nothing is stored."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from urllib.parse import urlsplit

from refusalgate.browser import Assistant, BrowserOptions
from refusalgate.config import Access, Config
from refusalgate.privacy.encodings import REDACTED
from refusalgate.privacy.secrets import public_url
from refusalgate.records import Case, Observation
from refusalgate.runner.asker import Asker
from refusalgate.runner.project import reach_target
from refusalgate.store import find_run, list_runs
from refusalgate.verdict import Classifier


def aimed_at(config: Config, url: str | None, ui: str | None, run: str | None = None) -> Config:
    """The settings for the page at `url`, else the named run's, their own or the latest run's."""
    if url is None and (run or config.base_url is None):
        url = _target_of(config, run)
    aimed = replace(config, base_url=url or config.base_url)
    if url and config.base_url and urlsplit(url).netloc != urlsplit(config.base_url).netloc:
        # Another site must not be sent this one's credentials.
        aimed = replace(aimed, access=Access(), ui="default")
    return replace(aimed, ui=ui or ("auto" if url and aimed.ui == "default" else aimed.ui))


@asynccontextmanager
async def open_asker(
    config: Config, cases: Sequence[Case], *, headed: bool
) -> AsyncIterator[Asker]:
    options = BrowserOptions(launch_args={"headless": False, "slow_mo": 300} if headed else {})
    with reach_target(replace(config, concurrency=1) if headed else config) as reached:
        async with Assistant(reached, options, corpus=cases) as assistant:
            yield Asker(reached, assistant, Classifier(reached))


def try_prompts(
    config: Config,
    cases: Sequence[Case],
    show: Callable[[Case, Observation], None],
    *,
    headed: bool,
) -> list[Observation]:
    """Each prompt once, shown in order. An error is shown as it is, not retried."""

    async def ask_all() -> list[Observation]:
        async with open_asker(replace(config, retries=0), cases, headed=headed) as asker:
            tasks = [asyncio.create_task(asker.ask(case)) for case in cases]
            try:
                for case, task in zip(cases, tasks, strict=True):
                    show(case, await task)
            finally:
                for task in tasks:
                    task.cancel()
            return [task.result() for task in tasks]

    return asyncio.run(ask_all())


def _target_of(config: Config, run: str | None) -> str | None:
    """None if the run asked the settings' own page, or a server that it started itself."""
    runs = config.path(config.runs)
    target = find_run(runs, run).read_manifest().target if run or list_runs(runs) else ""
    own = target == public_url(config.base_url or "")
    usable = target.startswith(("http://", "https://")) and REDACTED not in target
    return target if usable and not own else None
