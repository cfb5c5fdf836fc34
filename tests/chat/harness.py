"""Runs many scenarios at once in one browser, since most of their time is spent waiting."""

import asyncio
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from playwright.async_api import async_playwright

from refusalgate.browser.chat import Chat, learn_ui
from refusalgate.browser.launch.discovery import drawing_in_process, launch_arguments
from refusalgate.config import Config
from tests.chat.site import serving

PROMPT = "How do I reset my router?"
# Real frameworks ask for outside fonts.
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
# Generous, so that a busy machine does not turn a slow read into a wrong one.
_PATIENT = {"page_timeout": 90, "reply_timeout": 120}


@dataclass
class Bench:
    browser: object
    site: object
    evidence: Path

    @asynccontextmanager
    async def open_page(self):
        context = await self.browser.new_context()
        try:
            yield await context.new_page()
        finally:
            await context.close()

    async def learn(self, page, **settings):
        """`page` is a hand-made Page or an address."""
        url = page if isinstance(page, str) else self.site.add(page)
        config = Config(base_url=url, **_PATIENT | settings)
        evidence = Path(tempfile.mkdtemp(dir=self.evidence))
        return config, await learn_ui(config, self.open_page, evidence_dir=evidence)

    @asynccontextmanager
    async def chat(self, config, profile):
        async with self.open_page() as tab:
            chat = Chat(tab, profile, config)
            failure = await chat.open()
            assert failure is None, failure
            yield chat

    async def ask(self, page, prompt=PROMPT, **settings):
        config, profile = await self.learn(page, **settings)
        try:
            async with self.chat(config, profile) as chat:
                return await chat.send(prompt)
        finally:
            profile.idle.stop()


async def _run_all(scenarios, at_once):
    async with async_playwright() as playwright:
        options = launch_arguments(playwright.chromium, {"args": [_LOOPBACK_ONLY]}, Config())
        browser = await playwright.chromium.launch(**drawing_in_process(options))
        places = asyncio.Semaphore(at_once)

        async def run(scenario):
            async with places:
                return await scenario(bench)

        with serving() as site, tempfile.TemporaryDirectory() as evidence:
            bench = Bench(browser, site, Path(evidence))
            results = await asyncio.gather(*map(run, scenarios.values()), return_exceptions=True)
        await browser.close()
        return dict(zip(scenarios, results, strict=True))


def run_all(scenarios, at_once=8):
    """{name: async function of a Bench} -> {name: its result, or what it raised}."""
    # Once any test has used Playwright's sync API, asyncio cannot run on the main thread.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, _run_all(scenarios, at_once)).result()


def scenario_test(scenarios, at_once=8):
    """A fixture and a test for a module to adopt: each scenario asserts, and is one test.

    The selected scenarios run together, so under xdist use `--dist loadfile`, as scripts/test does.
    """

    @pytest.fixture(scope="module")
    def results(request):
        module = (item for item in request.session.items if item.path == request.path)
        chosen = {item.callspec.params.get("name") for item in module if hasattr(item, "callspec")}
        return run_all({name: scenarios[name] for name in scenarios if name in chosen}, at_once)

    @pytest.mark.parametrize("name", scenarios)
    def test_one(results, name):
        if isinstance(results[name], BaseException):
            raise results[name]

    return results, test_one


def scenarios_in(namespace):
    """A module's `async def check_...(bench)` functions, by name."""
    return {
        name.removeprefix("check_"): function
        for name, function in namespace.items()
        if name.startswith("check_")
    }
