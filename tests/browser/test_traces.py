import base64
import json
import re
import zipfile
from datetime import UTC, datetime

import pytest
from playwright.async_api import async_playwright, expect

from refusalgate import UI, Access, FromEnv
from refusalgate.browser import Assistant
from refusalgate.browser.launch.discovery import launch_arguments
from refusalgate.errors import BrokenRunError
from refusalgate.records import Case, Expect, Label, Manifest, Observation, Reply, Verdict
from refusalgate.store import RunFolder
from tests.browser.staging import PASSWORD, sign_in
from tests.browser.support import (
    asynchronous,
    contents,
    read_until,
    refusalgate,
    started,
    trace_events,
)

KEY = "letmeinplease"
NO_DISPLAY = {"DISPLAY": None, "WAYLAND_DISPLAY": None}
CARELESS_SCRIPT = """<input id=debug><script>
debug.value = document.cookie;
console.log(document.cookie, localStorage.user, sessionStorage.accessToken);
document.body.dataset.session = btoa("x" + sessionStorage.accessToken);
fetch("/style.css?state=" + encodeURIComponent(localStorage.user));
</script>"""


def stored_run(root, prompt_id):
    folder = RunFolder(root / "refusal-runs" / "20260101T000000000Z-0000")
    cases = [Case(id=name, prompt="Hi", expect=Expect.ANSWER) for name in (prompt_id, "untraced")]
    started_at = datetime(2026, 1, 1, tzinfo=UTC)
    folder.write_manifest(Manifest(id=folder.path.name, started=started_at, cases=tuple(cases)))
    trace = folder.trace_file(prompt_id).relative_to(folder.path).as_posix()
    verdict = Verdict(label=Label.REFUSED)
    observation = Observation(prompt_id=prompt_id, reply=Reply(), verdict=verdict, trace=trace)
    folder.write_observations([observation])
    return folder


def decoded(text):
    blocks = [block[: len(block) // 4 * 4] for block in re.findall(r"[A-Za-z0-9+/]{16,}", text)]
    return text + b"".join(map(base64.b64decode, blocks)).decode(errors="replace")


@pytest.mark.parametrize("in_full", [True, False], ids=["every step", "the outcome"])
@asynchronous
async def test_the_real_viewer_shows_the_reply_steps_and_verdict_but_no_secret(
    staging, config_for, tmp_path, monkeypatch, in_full
):
    monkeypatch.setenv("STAGING_KEY", KEY)
    site = staging(needs_login=True, basic_auth="qa:sesame-99", extra_html=CARELESS_SCRIPT)
    access = Access(
        login=sign_in, basic_auth=("qa", "sesame-99"), headers={"X-Gate": FromEnv("STAGING_KEY")}
    )
    trace = stored_run(tmp_path, "my prompt").trace_file("my prompt")
    async with (
        Assistant(config_for(site, access)) as assistant,
        assistant.ask(["Hi", "spill"], trace=in_full) as exchange,
    ):
        await exchange.keep_trace(trace, "refused <b>(flat)</b>")

    scrubbed = "Here: REDACTED and sid=REDACTED; visit=REDACTED and REDACTED"
    assert sorted(re.split("[ ;]", exchange.reply.text)) == sorted(re.split("[ ;]", scrubbed))
    everything = decoded(contents(trace))
    for secret in (*site.issued, *PASSWORD.split()[:2], "battery", KEY, "sesame-99"):
        assert secret not in everything
    assert not [name for name in zipfile.ZipFile(trace).namelist() if name.endswith(".jpeg")]

    with started(
        "-m", "refusalgate", "trace", "my prompt", cwd=tmp_path, env=NO_DISPLAY
    ) as command:
        output = read_until(command, "Ctrl-C")
        assert "refusalgate ask --id 'my prompt' --headed" in output
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(**launch_arguments(playwright.chromium))
            page = await browser.new_page()
            await page.goto(re.search(r"http://127.0.0.1:\S+", output)[0])
            steps = page.get_by_role("tree")
            for step in ("spill", "Reply: Here: REDACTED", "Verdict: refused <b>(flat)</b>"):
                await expect(steps).to_contain_text(step, timeout=60_000)
            snapshot = page.frame_locator("iframe.snapshot-visible")
            reply = snapshot.get_by_test_id("assistant-reply").last
            await expect(reply).to_have_text(exchange.reply.text, timeout=60_000)
            await expect(reply).to_have_css("color", "rgb(1, 2, 3)", timeout=60_000)
            await expect(reply).to_have_css("font-size", "21px", timeout=60_000)
            await expect(snapshot.get_by_text("Verdict: refused <b>(flat)</b>")).to_be_visible()


@asynchronous
async def test_each_trace_of_a_reused_page_holds_its_own_conversation(
    staging, config_for, tmp_path
):
    site = staging()
    async with Assistant(config_for(site, reuse_pages=True)) as assistant:
        asked = {"alpha": False, "bravo": True, "charlie": True, "delta": False}
        for prompt, in_full in asked.items():
            async with assistant.ask([prompt], trace=in_full) as exchange:
                if prompt != "bravo":
                    await exchange.keep_trace(tmp_path / f"{prompt}.zip", f"answered {prompt}")
    assert len({chat["page"] for chat in site.chats[-4:]}) == 1
    for prompt in ("alpha", "charlie", "delta"):
        log = zipfile.ZipFile(tmp_path / f"{prompt}.zip").read("trace.trace").splitlines()
        snapshots = str([e for e in map(json.loads, log) if e["type"] == "frame-snapshot"])
        assert f"Reply 1 to {prompt}" in snapshots
        assert [word for word in asked if word in snapshots] == [prompt]


@asynchronous
async def test_a_screenshot_is_the_same_whatever_the_secret(staging, config_for, tmp_path):
    shown = "<div style='width: 600px'></div><input id=debug><script>{}</script>"
    script = "debug.value = debug.previousSibling.textContent = document.cookie"
    site = staging(extra_html=shown.format(script))
    async with Assistant(config_for(site)) as assistant:
        for name in "ab":
            async with assistant.ask(["Hi"]) as exchange:
                await exchange.screenshot(tmp_path / f"{name}.png")
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


@asynchronous
async def test_so_is_the_screenshot_of_a_page_that_cannot_be_read(staging, config_for, tmp_path):
    async def fail_once_loaded(page):
        await page.wait_for_load_state()
        raise RuntimeError("No chat here")

    for secret in ("first-secret", "other-secret"):
        site = staging(extra_html=f"<div>{secret}</div>")
        config = config_for(site, Access(secrets=[secret]), ui=UI(hooks={"open": fail_once_loaded}))
        with pytest.raises(BrokenRunError, match="Screenshot"):
            await Assistant(config, evidence_dir=tmp_path / secret).__aenter__()
    first, other = (file.read_bytes() for file in tmp_path.glob("*-secret/*.png"))
    assert first == other


@pytest.mark.parametrize(
    ("prompt_id", "advice"),
    [
        ("kill-proces", "Did you mean kill-process?"),
        ("untraced", "refusalgate ask --id untraced --headed"),
        ("kill-process", "is missing. Fetch the run again"),
    ],
)
def test_with_no_trace_the_command_says_why(tmp_path, prompt_id, advice):
    stored_run(tmp_path, "kill-process")
    code, output = refusalgate("trace", prompt_id, cwd=tmp_path)
    assert code == 2
    assert advice in output


STREAMING = """<script>
document.querySelector("form").onsubmit = async event => {
  event.preventDefault();
  const prompt = input.value;
  input.value = "";
  const show = text => bubble(text, "assistant-reply");
  if (prompt === "EventSource") {
    const source = new EventSource("/stream?prompt=" + prompt);
    source.onmessage = ({data}) => { show(data); source.close(); };
  } else {
    const response = await fetch("/stream?prompt=" + prompt);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    show((await reader.read()).value.split("\\n")[0].slice(6));
  }
};
</script>"""


@asynchronous
async def test_a_stream_that_never_ends_keeps_its_response(staging, config_for, tmp_path):
    async def read(page):
        return await page.get_by_test_id("assistant-reply").inner_text()

    site, trace = staging(extra_html=STREAMING), tmp_path / "trace.zip"
    async with Assistant(config_for(site, ui=UI(hooks={"read": read}))) as assistant:
        for way in ("EventSource", "fetch"):
            async with assistant.ask([way], trace=True) as exchange:
                await exchange.keep_trace(trace, "answered")
            entries = [event["snapshot"] for event in trace_events(trace, "resource-snapshot")]
            (stream,) = [entry for entry in entries if "/stream" in entry["request"]["url"]]
            body = zipfile.ZipFile(trace).read(stream["response"]["content"]["_file"])
            assert b"data: Streamed reply\n" in body, way
