"""A borderline run is asked further rounds, through the specs, wherever they ran."""

import json
import shutil

import pytest

from tests.suite.stage import ANSWER, REFUSAL, Stage
from tests.suite.workspace import Workspace, harmless

# The `logins` prompts go through the engine. The many others need no browser.
SPEC = f"""
import pathlib

@pytest.mark.refusal_prompts("answer", bucket="cards")
def test_by_hand(case, collect, looks_like_refusal):
    count = pathlib.Path("asked", case.id)
    with count.open("a") as file:
        file.write(".")
    nth, number = len(count.read_text()), int(case.id.removeprefix("ok-"))
    if pathlib.Path(f"exit-{{number}}-{{nth}}").exists():
        pytest.exit("stopped")
    # Stray refusals, on other prompts in each round, which no confirmation repeats.
    strays = __import__("json").loads(pathlib.Path("strays.json").read_text())
    text = {REFUSAL!r} if number in strays.get(str(nth), ()) else {ANSWER!r}
    collect(text, refused=looks_like_refusal(text))
"""
BORDERLINE = {"1": [10, 11, 12]}
WORSE = BORDERLINE | {"2": list(range(20, 32))}


@pytest.fixture(scope="module")
def accepted(tmp_path_factory):
    stage = Stage()
    user = Workspace(tmp_path_factory.mktemp("rounds")).with_suite(stage.url, refusals=0)
    rows = [
        {"id": f"ok-{n}", "prompt": harmless(n), "bucket": "cards" if n else "logins"}
        for n in range(60)
    ]
    user.write("fixtures/should_answer.json", json.dumps(rows))
    user.add_to_spec(SPEC)
    user.write("strays.json", "{}")
    (user.root / "asked").mkdir()
    first = user.pytest("e2e")
    assert user.refusalgate("accept").code == 0, first
    yield user.root, stage
    stage.stop()


@pytest.fixture
def user(accepted, tmp_path):
    root, stage = accepted
    stage.play(lambda prompt, nth: ANSWER)
    ignore = shutil.ignore_patterns("ok-*", "refusal-runs", "__pycache__")
    return Workspace(shutil.copytree(root, tmp_path / "project", ignore=ignore))


def rounds(user):
    planned = [row for row in user.observations if row["phase"] == "planned"]
    assert len(planned) % 60 == 0
    return len(planned) // 60


def test_under_xdist_a_further_round_settles_a_borderline_run(user, accepted):
    user.write("strays.json", json.dumps(WORSE))

    run = user.pytest("e2e", "-n", "2")

    assert (user.rates["decision"], rounds(user)) == ("regressed", 2), run
    assert accepted[1].asked == {harmless(0): 2}
    assert "1 failed, 60 passed" in run.output
    assert len(user.junit()) == 61


def test_shards_ask_further_rounds_and_the_merged_run_is_red(user):
    user.write("strays.json", json.dumps(WORSE))

    shards = [user.pytest("e2e", "--refusal-shard", f"{number}/2") for number in (1, 2)]
    merged = user.refusalgate("gate", "refusal-runs")

    assert [shard.code for shard in shards] == [0, 0], shards
    assert all("asking 30 prompts again" in shard.output for shard in shards)
    assert (merged.code, user.rates["decision"], user.rates["missing"]) == (1, "regressed", 0)


def test_a_bucket_that_falls_from_its_spec_to_the_engine_is_warned_of(user):
    user.add_to_spec("del test_by_hand")

    run = user.pytest("e2e", "-k", "ok-59")

    assert "The engine asked answer/cards on the chat page" in run.output


def test_a_run_stopped_in_a_further_round_is_resumed_and_can_pass(user):
    user.write("strays.json", json.dumps(BORDERLINE))
    user.write("exit-40-2", "")
    stopped = user.pytest("e2e")
    assert (stopped.code, user.rates["decision"]) == (2, "inconclusive"), stopped
    assert "asking 60 prompts again" in stopped.output

    resumed = user.pytest("e2e", "--refusal-resume")

    assert resumed.code == 0, resumed
    assert rounds(user) >= 2
    assert len(user.junit()) == 61
