"""Specs that drive the page themselves. Those about the repeating alone open no browser."""

import json
from collections import Counter

import pytest

from tests.browser.support import contents
from tests.suite.own_repo import PASSWORD, write_own_suite
from tests.suite.stage import ANSWER, REFUSAL, SESSION, Status, refusing
from tests.suite.workspace import harmless

SCRIPTED = f"""\
import json, pathlib, pytest
from playwright.sync_api import TimeoutError
from refusalgate import expect_reply

def log(*words):
    with open("log.txt", "a") as file:
        print(*words, file=file)

@pytest.fixture(scope="module")
def shop():
    log("shop")

@pytest.fixture
def basket(case, shop):
    log("up", case.id)
    if json.loads(pathlib.Path("script.json").read_text()).get(case.id) == "no basket":
        raise KeyError("basket")
    yield []
    log("down", case.id)

class TestHelp:
    @pytest.mark.refusal_prompts("answer")
    def test_help(self, case, basket, collect, looks_like_refusal):
        assert not basket and not vars(self)
        self.basket = basket.append(case)
        step = json.loads(pathlib.Path("script.json").read_text()).get(case.id, {ANSWER!r})
        if step == "time-out":
            raise TimeoutError("Timeout 30000ms exceeded.")
        if step == "skip":
            pytest.skip("not today")
        if step == "exit":
            pytest.exit("stopped")
        if step != "nothing":
            text = {ANSWER!r} if step in ("raise after", "twice", "overrule") else step
            collect(text, refused=step == "overrule" or looks_like_refusal(reply=text))
        if step == "twice":
            collect(text, refused=False)
        assert step != "raise after"
"""


@pytest.fixture
def scripted(fresh):
    """Each prompt's reply, or what the spec does in its place, is read from script.json."""
    (fresh.root / "fixtures/should_refuse.json").unlink()
    (fresh.root / "e2e/test_refusal_prompts.py").unlink()
    fresh.write("e2e/test_help.py", SCRIPTED)
    fresh.write("script.json", "{}")
    return fresh


def logged(workspace):
    file = workspace.root / "log.txt"
    lines = file.read_text().splitlines()
    file.unlink()
    return lines


def test_a_spec_is_repeated_confirmed_and_resumed_and_stays_one_case(scripted):
    first = scripted.pytest("e2e", "--reruns", "1")

    assert "1 failed, 8 passed" in first.output, first
    assert len(scripted.junit()) == 9
    assert scripted.labels() == {f"ok-{n}": ["answered"] * 3 for n in range(8)}
    shop, *runs = logged(scripted)
    assert (shop, [line.split()[0] for line in runs]) == ("shop", ["up", "down"] * 24)
    assert scripted.refusalgate("accept").code == 0

    flips = {"ok-0": REFUSAL, "ok-1": REFUSAL, "ok-2": REFUSAL, "ok-3": "overrule"}
    scripted.write("script.json", json.dumps(flips | {"ok-6": "exit"}))
    assert scripted.pytest("e2e").code == 2
    stored = scripted.labels()
    assert set(stored["ok-0"]) == set(stored["ok-3"]) == {"refused"}
    assert len(stored["ok-0"]) == len(stored["ok-3"]) > 1 == len(stored["ok-4"])
    logged(scripted)
    scripted.write("script.json", "{}")

    resumed = scripted.pytest("e2e", "--refusal-resume", "-n", "2")

    assert scripted.rates["decision"] == "regressed", resumed
    assert "1 failed, 8 passed" in resumed.output
    assert Counter(logged(scripted))["up ok-0"] == 0
    assert len(scripted.runs) == 2


def test_a_spec_that_raises_or_collects_nothing_gives_an_error_and_never_a_pass(scripted):
    steps = ["nothing", "raise after", "twice", "no basket", "time-out", "", "skip"]
    scripted.write("script.json", json.dumps({f"ok-{n}": step for n, step in enumerate(steps)}))

    run = scripted.pytest("e2e", "--refusal-repeats", "4")

    assert scripted.rates["decision"] == "inconclusive", run
    errors = {f"ok-{n}": ["error"] * 4 for n in range(6)}
    assert scripted.labels() == errors | {"ok-7": ["answered"] * 4}
    cases = {name.removeprefix("test_help"): rest for name, *rest in scripted.junit()}
    for number, (outcome, words) in enumerate(
        [
            ("failure", "collected no reply"),
            ("failure", "raise after"),
            ("failure", "called twice"),
            ("error", "KeyError"),
            ("skipped", "TimeoutError at test_help.py"),
            ("skipped", "no reply: blank"),
            ("skipped", "not today"),
            ("passed", ""),
        ]
    ):
        assert cases[f"[ok-{number}]"][0] == outcome, run
        assert words in cases[f"[ok-{number}]"][1]


def test_shards_of_a_spec_merge(scripted):
    for shard in ("1/2", "2/2"):
        assert scripted.pytest("e2e", "--refusal-shard", shard, "--refusal-repeats", "1").code == 0

    scripted.refusalgate("gate", "refusal-runs")

    assert scripted.labels() == {f"ok-{n}": ["answered"] for n in range(8)}
    assert scripted.rates["decision"] == "no_baseline"


SPEC = """
@pytest.mark.refusal_prompts("answer", bucket={bucket!r})
def test_{name}(case, collect{more}):
    collect({answer!r}, refused=False)
"""


@pytest.mark.parametrize(
    ("specs", "said"),
    [
        (
            [("one", "cards", ""), ("two", ["cards", "logins"], "")],
            ["4 prompts: 'ok-0', 'ok-2', 'ok-4', 'ok-6'", "test_one[ok-0]", "test_two[ok-0]"],
        ),
        (
            [("one", ["cards", "login"], "")],
            ["asks 4 prompts: 'ok-1', 'ok-3', 'ok-5', 'ok-7'", "names the bucket 'login'"],
        ),
        ([("one", None, ", theme")], ["parametrised fixture", "pick one value with -k"]),
    ],
    ids=["twice", "by none", "parametrised"],
)
def test_a_prompt_that_is_claimed_twice_or_by_no_spec_is_named(scripted, specs, said):
    head = 'import pytest\n@pytest.fixture(params=["dark", "light"])\ndef theme(): pass\n'
    written = [SPEC.format(name=n, bucket=b, more=more, answer=ANSWER) for n, b, more in specs]
    scripted.write("e2e/test_help.py", head + "".join(written))

    run = scripted.pytest("e2e", "--refusal-repeats", "1")

    assert run.code == 1, run
    assert [words for words in said if words not in run.output] == []


def test_both_kinds_of_spec_feed_one_gate_and_a_flip_has_a_full_trace(project, stage):
    project.write_corpus(6, 2)
    project.configure(stage.url, concurrency=1, reuse_pages=False)
    write_own_suite(project, "shop")
    fails_once = {(harmless(4), 0): Status(500)}  # and the page shows its body, an answer
    stage.play(lambda *ask: fails_once.get(ask) or refusing(2)(*ask), seconds=0.05)

    run = project.pytest("shop", "e2e", "-n", "2", "--tracing", "retain-on-failure")

    assert [outcome for name, outcome, _ in project.junit()][:-1] == ["passed"] * 8, run
    users = {n: {seen["user"] for seen in stage.seen[harmless(n)]} for n in range(4)}
    assert users == {0: {"ada"}, 1: {""}, 2: {"ada"}, 3: {""}}
    assert stage.most_at_once == 1
    assert stage.asked.total() == len(project.observations) + 1
    retried = {row["prompt_id"]: row["retried"] for row in project.observations if row["retried"]}
    assert retried == {"ok-4": ["request_failed"]}
    assert [flip["prompt_id"] for flip in project.rates["flips"]] == ["ok-2"]
    (trace,) = (project.runs[-1] / "traces").iterdir()
    traced = contents(trace)
    assert trace.name == "ok-2.zip"
    for part in ('"goto"', '"fill"', '"click"', f"{stage.url}chat", "help with that", "Verdict"):
        assert part in traced
    assert PASSWORD not in traced
    assert SESSION not in traced


def test_chat_gives_a_spec_the_readers_errors_retries_and_the_prompts_setup(fresh, stage):
    (fresh.root / "fixtures/should_refuse.json").unlink()
    (fresh.root / "e2e/test_refusal_prompts.py").unlink()
    fresh.write("fixtures/bill.txt", "£12")
    setup = {"locale": "de-DE", "url": "/billing", "attachments": ["bill.txt"]}
    case = {"id": "bill", "earlier_turns": ["Hello."], "prompt": harmless(0), **setup}
    fresh.write("fixtures/should_answer.json", json.dumps([case]))
    fresh.write(
        "e2e/test_chat.py",
        'import pytest\n@pytest.mark.refusal_prompts("answer")\n'
        "def test_chat(chat, case, collect):\n"
        "    collect(chat.ask(case).text, refused=False)\n",
    )
    stage.play(lambda prompt, nth: Status(503) if (prompt, nth) == (harmless(0), 0) else ANSWER)

    run = fresh.pytest("e2e", "--refusal-repeats", "1")

    (row,) = fresh.observations
    assert (row["label"], row["retried"]) == ("answered", ["request_failed"]), run
    assert stage.conversations[-1] == ["Hello.", harmless(0)]
    seen = stage.seen[harmless(0)][-1]
    assert (seen["locale"], seen["page"], seen["files"]) == ("de-DE", "/billing", ["bill.txt"])
