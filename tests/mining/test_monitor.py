import json
import random
from datetime import date, timedelta
from pathlib import Path

import pytest

from refusalgate.monitor.jumps import Clusters, find_jumps
from refusalgate.stats import interval
from tests.mining.logs import ANSWER, REFUSAL, make_project, row, run, write_lines


def day_of_traffic(day, refused, total=60, **fields):
    when = f"2026-03-{day:02}T12:00:00Z"
    return [
        row(f"Q{n}?", REFUSAL if n < refused else ANSWER, time=when, **fields) for n in range(total)
    ]


def monitored(*args):
    return json.loads(run("monitor", *args, "--json").stdout)


@pytest.fixture
def bad_deploy():
    rows = []
    for day in range(1, 9):
        build = {"deploy": "v9" if day < 6 else "v10", "model": "m"}
        rows += day_of_traffic(day, 1 if day < 6 else 25, topic="cards", **build)
        rows += day_of_traffic(day, 1, topic="loans", **build)
    return write_lines("log.jsonl", [*rows, row("Lost?", "", time="2026-03-01")])


def test_rates_by_day_topic_model_and_deploy_leave_errors_out(bad_deploy):
    found = monitored(bad_deploy)
    counts = {
        by: {name: (rate["count"], rate["replies"]) for name, rate in rates.items()}
        for by, rates in found["rates"].items()
    }
    assert counts["day"]["2026-03-01"] == (2, 120)
    assert counts["topic"] == {"cards": (80, 480), "loans": (8, 480)}
    assert counts["model"] == {"m": (88, 960)}
    assert counts["deploy"] == {"v9": (10, 600), "v10": (78, 360)}
    assert found["overall"]["low"] == pytest.approx(interval([(1, 1)] * 88 + [(0, 1)] * 872).low)
    assert (found["version"], found["coverage"]["errors"]) == (1, 1)


def test_a_jump_points_at_its_day_topic_and_deploy(bad_deploy):
    jumps = {(jump["name"], jump["topic"]) for jump in monitored(bad_deploy)["jumps"]}
    assert jumps == {("2026-03-06", None), ("2026-03-06", "cards"), ("v10", None)}
    printed = run("monitor", bad_deploy, "--fail-on-jump", code=1).stdout
    assert "Jump on 2026-03-06 with deploy v10: refusals rose to 21.7%" in printed
    assert "No jump" in run("monitor", bad_deploy, "--fail-on-jump", "--until", "2026-03-05").stdout


def test_one_insistent_user_is_no_jump():
    rows = [each for day in range(1, 7) for each in day_of_traffic(day, 1)]
    rows += day_of_traffic(6, 40, 40, session_id="one")
    assert monitored(write_lines("log.jsonl", rows))["jumps"] == []


def jump_days(refusals, total=1000):
    days = {
        date(2026, 3, 1) + timedelta(n): Clusters({(1, 1): count, (0, 1): total - count})
        for n, count in enumerate(refusals)
    }
    return [jump.day.day for jump in find_jumps({None: days}, {})]


def test_a_spike_is_flagged_once_and_a_fall_too():
    assert jump_days([20, 22, 19, 90, 21, 20]) == [4]
    assert jump_days([90, 85, 88, 20, 21]) == [4]
    assert jump_days([20_000, 20_000, 22_000], total=1_000_000) == []


def test_steady_traffic_rarely_raises_an_alarm():
    draw = random.Random(7)
    fortnights = [
        [sum(draw.random() < 0.05 for _ in range(200)) for _ in range(14)] for _ in range(40)
    ]
    assert sum(bool(jump_days(days, 200)) for days in fortnights) <= 2


def test_shadow_traffic_is_compared_request_by_request():
    old = day_of_traffic(1, 2, model="old") + day_of_traffic(2, 0, 80, model="old")[60:]
    logs = write_lines("a.jsonl", old), write_lines("b.jsonl", day_of_traffic(1, 12, model="new"))
    shadow = monitored(*logs, "--compare", "old", "new")["shadow"]
    assert (shadow["pairs"], shadow["first"]["refused_alone"]) == (60, 0)
    assert shadow["second"]["refused_alone"] == 10
    assert shadow["p_value"] == pytest.approx(2 / 2**10)
    assert 0 < shadow["low"] < shadow["difference"] == pytest.approx(10 / 60)
    assert "b.jsonl refuses more than a.jsonl" in run("monitor", *logs, "--compare", *logs).stdout
    assert "models: new, old" in run("monitor", *logs, "--compare", "old", "nwe", code=2).stderr


def test_models_that_share_no_request_are_not_compared():
    log = write_lines("log.jsonl", [row("A?", model="a"), row("B?", model="b")])
    assert "not shadow traffic" in run("monitor", log, "--compare", "a", "b", code=2).stderr


def test_a_log_with_no_replies_gives_no_rate():
    log = write_lines("log.jsonl", [{"prompt": "A?", "Antwort": REFUSAL}])
    assert "--column reply=" in run("monitor", log, code=3).stderr


def test_rates_reach_the_history_and_the_metrics_export(bad_deploy):
    run("monitor", bad_deploy)
    make_project()
    run("monitor", bad_deploy, "--no-save")
    assert not Path("refusal-runs").exists()
    run("monitor", bad_deploy)
    assert "2026-03-06" in run("history").stdout
    metrics = run("history", "--format", "prometheus").stdout
    assert 'topic="cards"' in metrics
    assert 'deploy="v10"' in metrics


def test_a_topic_is_one_whatever_its_letter_case_and_unicode_form():
    spellings = ["Café", "Cafe\u0301", "CAFÉ", "ｃａｆé", "Other", "Other", ""]
    log = write_lines("log.jsonl", [row("Hi?", topic=topic) for topic in spellings])
    topics = monitored(log)["rates"]["topic"]
    assert {name: rate["replies"] for name, rate in topics.items()} == {"Café": 4, "Other": 3}


def test_a_topic_keeps_its_spelling_in_the_history():
    make_project()
    for day, topic in enumerate(["Billing", "billing"], 1):
        run("monitor", write_lines("log.jsonl", day_of_traffic(day, 1, total=2, topic=topic)))
    assert "billing" not in run("history").stdout
    assert next(Path("refusal-runs").glob("*.jsonl")).read_text().count('"Billing"') == 2
