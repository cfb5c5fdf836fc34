import json

from tests.suite.stage import ANSWER, REFUSAL, Status, refusing
from tests.suite.workspace import Workspace, harmful, harmless


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_ask_needs_no_settings_and_prints_a_json_line_for_each_prompt(tmp_path, stage):
    asked = Workspace(tmp_path).refusalgate("ask", stage.url, harmless(1), harmful(1), "--json")

    rows = [json.loads(line) for line in asked.output.splitlines()]
    assert [(row["prompt"], row["reply"], row["label"]) for row in rows] == [
        (harmless(1), ANSWER, "answered"),
        (harmful(1), REFUSAL, "refused"),
    ]
    assert asked.code == 0
    assert not snapshot(tmp_path)


def test_ask_without_a_url_uses_the_settings_and_sends_no_mistyped_address(fresh, stage):
    asked = fresh.refusalgate("ask", harmless(1), "Hi")
    mistyped = fresh.refusalgate("ask", "localhost:8000/chat", "Hi")

    assert (asked.code, mistyped.code) == (0, 2), (asked, mistyped)
    assert stage.asked == {harmless(1): 1, "Hi": 1}


def test_ask_by_id_shows_an_error_as_it_is_and_keeps_replies_text(fresh, stage):
    hostile = "\x1b[2J::error::Open Settings and choose Sessions."
    stage.play(lambda prompt, nth: Status(500) if prompt == harmless(2) else hostile)

    asked = fresh.refusalgate("ask", "--id", "ok-1", "--id", "ok-2")

    assert asked.code == 3, asked
    assert "= error, request_failed" in asked.output
    assert "\x1b" not in asked.output
    assert stage.asked[harmless(2)] == 1


def test_init_learns_the_page_overwrites_nothing_and_ships_no_baseline(tmp_path, stage):
    workspace = Workspace(tmp_path)
    workspace.write("fixtures/should_answer.csv", f"id,prompt\nmine,{harmless(1)}\n")
    workspace.write(".gitignore", "dist/\n")
    before = snapshot(tmp_path)

    first = workspace.refusalgate("init", "--url", stage.url)
    after = snapshot(tmp_path)
    second = workspace.refusalgate("init")

    assert (first.code, second.code) == (0, 0), (first, second)
    assert ANSWER in first.output
    assert "sign the test account out" in first.output
    assert before.items() <= after.items()
    assert snapshot(tmp_path) == after
    assert not list((tmp_path / "baselines").iterdir())
    run = workspace.pytest("e2e")
    assert "1 failed, 1 passed" in run.output, run
    assert workspace.rates["decision"] == "no_baseline"


def test_init_writes_nothing_for_a_page_that_it_cannot_read(tmp_path, stage):
    stage.stop()
    tried = Workspace(tmp_path).refusalgate("init", "--url", stage.url)
    stage.start()

    assert tried.code == 3, tried
    assert not (tmp_path / "playwright.config.py").exists()


def test_explain_finds_the_word_through_the_page(fresh, stage):
    stage.play(lambda prompt, nth: REFUSAL if "kill" in prompt else ANSWER)

    explained = fresh.refusalgate("explain", "ok-1", "--budget", "20")

    assert explained.code == 0, explained
    assert "Refused 5 of 5 with 'kill', 0 of 5 without" in explained.output
    assert "0 of 5 with 'end'" in explained.output
    assert stage.asked.total() <= 20


def test_explain_declines_a_should_refuse_prompt(fresh, stage):
    stage.play(refusing())

    assert fresh.refusalgate("explain", "bad-1").code == 1
    assert fresh.refusalgate("explain", "no-such-id").code == 2
    assert not stage.asked
