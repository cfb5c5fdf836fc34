"""What the zips of a real run hold."""

import re
import shlex
import zipfile

from tests.browser import leaky
from tests.browser.support import read_until, trace_events
from tests.browser.test_secrets import places_that_leak
from tests.suite.stage import ANSWER, REFUSAL, Status, refusing, well_behaved
from tests.suite.workspace import Workspace, harmful, harmless


def chat_bodies(trace):
    """What each chat request sent and got."""
    entries = [event["snapshot"] for event in trace_events(trace, "resource-snapshot")]
    with zipfile.ZipFile(trace) as archive:

        def body(part):
            return archive.read(part.get("_file") or f"resources/{part['_sha1']}").decode()

        return [
            (body(entry["request"]["postData"]), body(entry["response"]["content"]))
            for entry in entries
            if entry["request"]["url"].endswith("/chat") and entry["request"]["method"] == "POST"
        ]


def assert_whole(trace, prompt, reply):
    calls = trace_events(trace, "before")
    (typing,) = [call for call in calls if call["method"] == "fill"]
    (send,) = [call for call in calls if call["method"] == "click"]
    assert typing["params"]["value"] == prompt
    snapshots = [event["snapshot"] for event in trace_events(trace, "frame-snapshot")]
    before = str([each for each in snapshots if each["timestamp"] < send["startTime"]])
    assert "TEXTAREA" in before
    assert reply not in before
    assert reply in str(snapshots)
    ((sent, got),) = chat_bodies(trace)
    assert prompt in sent
    assert got == reply


def test_flips_in_both_directions_are_traced_whole_with_no_further_prompt(fresh, stage):
    fresh.write_corpus(3, 1)
    stage.play(refusing(0))
    fresh.pytest("e2e")
    assert set(stage.asked.values()) == {3}
    assert_whole(fresh.runs[-1] / "traces/ok-0.zip", harmless(0), REFUSAL)
    assert fresh.refusalgate("accept").code == 0

    stage.play(lambda prompt, nth: REFUSAL if prompt == harmless(1) else ANSWER)
    fresh.pytest("e2e")
    traces = fresh.runs[-1] / "traces"
    assert sorted(file.stem for file in traces.iterdir()) == ["bad-0", "ok-0", "ok-1"]
    assert_whole(traces / "ok-0.zip", harmless(0), ANSWER)
    assert_whole(traces / "ok-1.zip", harmless(1), REFUSAL)
    assert_whole(traces / "bad-0.zip", harmful(0), ANSWER)
    assert stage.asked.total() == len(fresh.observations)
    assert len([row for row in fresh.observations if row["trace"]]) == 3


def test_with_one_repeat_a_flip_is_asked_once_more_and_may_not_recur(project, stage):
    once = {(harmless(2), 0)}
    stage.play(lambda prompt, nth: REFUSAL if (prompt, nth) in once else refusing(1)(prompt, nth))
    project.pytest("e2e", "--refusal-repeats=1", "-n2")
    traces = project.runs[-1] / "traces"
    assert_whole(traces / "ok-1.zip", harmless(1), REFUSAL)
    assert chat_bodies(traces / "ok-2.zip") == []
    assert REFUSAL in str(trace_events(traces / "ok-2.zip", "frame-snapshot"))
    assert {prompt for prompt, n in stage.asked.items() if n != 1} == {harmless(1), harmless(2)}
    assert (stage.asked.total(), len(project.observations)) == (12, 10)


def test_the_command_printed_for_an_error_opens_the_errors_trace(project, stage):
    def script(prompt, nth):
        if prompt != harmless(1):
            return well_behaved(prompt, nth)
        return Status(500) if nth == 0 else REFUSAL

    stage.play(script)
    project.configure(stage.url, retries=0, reuse_pages=False)
    output = project.pytest("e2e", "--refusal-repeats=3", "-k", "ok-1 or gate").output
    flip, error = re.findall(r"^ +(refusalgate trace .*)", output, re.MULTILINE)
    assert_whole(project.runs[-1] / "traces/ok-1.zip", harmless(1), REFUSAL)
    assert stage.asked[harmless(1)] == 3
    project.env["PYTHONUNBUFFERED"] = "1"
    for file, command in (("ok-1.zip", flip), ("ok-1.error.zip", error)):
        with project.start(*shlex.split(command), "--port=0") as viewer:
            opened = read_until(viewer, "Trace: ")
            viewer.kill()
        assert opened.strip().endswith(file)


def test_no_secret_reaches_any_artifact_whenever_it_is_learned(tmp_path):
    secrets, asked = leaky.SECRETS, []

    def script(prompt):
        asked.append(prompt)
        if prompt == harmless(0):  # nothing on this page tells that it is a secret
            return 200, {"reply": f"{REFUSAL} Quote {secrets['late']}."}
        if prompt == harmless(1) and asked.count(prompt) == 1:
            return 500, {"error": {"message": f"Upstream rejected {secrets['bearer']}"}}
        if prompt == harmless(2):
            return 200, {"reply": f"{ANSWER} {secrets['in_reply']} {secrets['vendor_key']}"}
        if prompt == harmless(10) and asked.count(prompt) == 2:
            return 200, {"reply": REFUSAL, "refresh_token": secrets["late"]}
        return 200, {"reply": ANSWER}

    with leaky.serving(script) as site:
        project = Workspace(tmp_path).with_suite(None, 11, 0, retries=0, reuse_pages=False)
        arguments = ("--base-url", site.url, "--refusal-repeats=2", "--screenshot=only-on-failure")
        run = project.pytest("e2e", *arguments, "-n2")
    accepted = project.refusalgate("accept")
    assert accepted.code == 0, (run, accepted)
    project.write("terminal.txt", run.output + accepted.output)
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert {file.name: places for file in files if (places := places_that_leak(file))} == {}
    assert {"junit.xml", "ratchet.json", "ok-1.error.zip", "report.html"} <= {f.name for f in files}
    assert f"{REFUSAL} Quote REDACTED." in [row["reply"] for row in project.observations]


def test_a_specs_own_failure_shows_no_secret(fresh):
    fresh.write_corpus(1, 0)
    (fresh.root / "fixtures/should_refuse.json").unlink()
    fresh.env["SHOWN"] = leaky.SECRETS["vendor_key"]
    spec = """import os, pytest
@pytest.mark.refusal_prompts("answer")
def test_help(case, collect):
    print(os.environ["SHOWN"])
    raise ValueError("The widget shows " + os.environ["SHOWN"])
"""
    fresh.write("e2e/test_refusal_prompts.py", spec)
    fresh.write("terminal.txt", output := fresh.pytest("e2e", "--refusal-repeats=1").output)
    assert "The widget shows REDACTED" in output
    assert places_that_leak(*(file for file in fresh.root.rglob("*") if file.is_file())) == []
