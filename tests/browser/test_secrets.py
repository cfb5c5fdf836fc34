import asyncio
import base64
import gzip
import re
import zipfile
from contextlib import suppress

import pytest
from playwright.async_api import expect

from refusalgate import Config
from refusalgate.browser import Assistant
from tests.browser.leaky import REFUSAL, SECRETS, serving
from tests.browser.support import asynchronous, trace_events, viewer_on

ECHOES = ("bearer", "next_data", "csrf_meta", "frame_field", "stored", "xml_body", "path")


def readable(content):
    """With whatever base64, gzip or the pieces of a stream would hide."""
    with suppress(OSError):
        content = gzip.decompress(content)
    text = content.decode("latin-1")
    blocks = [block[: len(block) // 4 * 4] for block in re.findall(r"[A-Za-z0-9+/]{16,}", text)]
    decoded = b"".join(map(base64.b64decode, blocks)).decode("latin-1")
    return "\n".join([text, decoded, "".join(re.findall(r'"delta": "(.*)"', text))])


def places_that_leak(*files):
    contents = []
    for file in files:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                contents += map(archive.read, archive.namelist())
        else:
            contents.append(file.read_bytes())
    text = "\n".join(map(readable, contents))
    return [place for place, secret in SECRETS.items() if secret[-12:] in text]


@pytest.mark.parametrize("recorded", [True, False], ids=["every step", "the outcome"])
@asynchronous
async def test_no_secret_stays_in_a_trace_and_the_viewer_opens_it(tmp_path, recorded):
    trace = tmp_path / "trace.zip"
    with serving(lambda prompt: (200, {"reply": REFUSAL})) as site:
        async with (
            Assistant(Config(base_url=site.url, root=tmp_path, page_timeout=45)) as assistant,
            assistant.ask(["Close my account"], trace=recorded) as exchange,
        ):
            await exchange.keep_trace(trace, "refused")
    assert places_that_leak(trace) == []
    if recorded:
        requests = trace_events(trace, "resource-snapshot")
        assert len(requests) > 10
        async with viewer_on(trace) as (_, snapshot):
            reply = snapshot.get_by_test_id("assistant-reply")
            await expect(reply).to_have_text(REFUSAL, timeout=60_000)
            await expect(reply).to_have_css("color", "rgb(1, 2, 3)", timeout=60_000)


@asynchronous
async def test_a_bare_echo_is_known_by_where_an_unrecorded_page_got_it(tmp_path):
    async def ask(prompt):
        async with assistant.ask([prompt]) as exchange:
            return exchange.reply

    def script(prompt):
        if prompt == "fail":
            return 500, {"error": {"message": f"Upstream rejected {SECRETS['bearer']}"}}
        return 200, {"reply": " and ".join(SECRETS[place] for place in ECHOES)}

    with serving(script) as site:
        async with Assistant(
            Config(base_url=site.url, root=tmp_path, page_timeout=45)
        ) as assistant:
            failed, said = await asyncio.gather(ask("fail"), ask("say"))
    assert said.text == " and ".join(["REDACTED"] * len(ECHOES))
    assert failed.error
    assert "Upstream rejected REDACTED" in repr(failed)
    assert SECRETS["bearer"] not in repr(failed)
