import json
import shutil
from datetime import date
from pathlib import Path

import pytest

from refusalgate.config import load_config
from refusalgate.history import TrafficPoint, record_traffic
from refusalgate.records import Decision, Scope
from tests.report.browsing import assert_accessible, in_own_thread, opened
from tests.report.runs import ODD_TEXTS, rate, row, store
from tests.report.test_exports import samples, table
from tests.report.test_terminal import assert_harmless, squeezed

VERSION_1 = Path(__file__).with_name("history-v1.jsonl")


@pytest.fixture
def history(cli):
    return lambda *arguments: json.loads(cli("history", "--json", *arguments).stdout)


@pytest.fixture
def bad_deploy(runs):
    store(runs, 1, 2, build={"deploy_id": "d1", "model": "m1"})
    store(runs, 2, 4, build={"deploy_id": "d2", "model": "m1"})
    store(runs, 3, 90, build={"deploy_id": "d3", "model": "m2"}, scope=Scope.SMOKE)
    store(runs, 4, 30, build={"deploy_id": "d4", "model": "m2"}, decision=Decision.REGRESSED)


def traffic(day, bad, replies=1000, **fields):
    return TrafficPoint(day=date(2026, 3, day), rate=rate(bad, replies), **fields)


def test_a_jump_points_at_its_deploy(bad_deploy, cli):
    lines = squeezed(cli("history").stdout.splitlines())
    assert [line.split()[:3] for line in lines if line.endswith("<- jump")] == [
        ["20260304-run", "d4", "regressed"]
    ]
    assert lines[lines.index("Jumps") + 2 :] == [
        "The build changed (deploy_id: d2 -> d4; model: m1 -> m2).",
        "Also deployed in between, with no full run: d3.",
        "Over-refusal rose overall from 2.0% to 15.0%.",
        "Over-refusal rose in security from 4.0% to 30.0%.",
    ]


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ({"build": {"model": "m"}}, {"build": {"model": "m"}}, "Still m: suspect a silent update"),
        ({}, {}, "No deploy is declared."),
        ({}, {"fingerprints": {"classifier": "new"}}, "The suite's classifier changed"),
        ({"target": "https://a.test/"}, {"target": "https://b.test/"}, "suite's target changed"),
        ({"target": "http://127.0.0.1:1/"}, {"target": "http://127.0.0.1:2/"}, "No deploy is"),
    ],
)
def test_a_jump_with_no_new_deploy_says_what_else_to_suspect(runs, cli, before, after, said):
    store(runs, 1, 0, **before)
    store(runs, 2, 30, **after)
    assert said in cli("history").stdout


def test_a_small_shift_that_the_gate_caught_is_a_jump_and_so_is_its_repair(runs, history):
    store(runs, 1, rows=(row(None, 4, 200, was=4),))
    store(runs, 2, rows=(row(None, 10, 200, was=4, failed=True),), decision=Decision.REGRESSED)
    store(runs, 3, rows=(row(None, 11, 200, was=4, failed=True),), decision=Decision.REGRESSED)
    store(runs, 4, rows=(row(None, 4, 200, was=4),))
    assert [jump["run_id"] for jump in history()["jumps"]] == ["20260302-run", "20260304-run"]


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"scope": Scope.SMOKE}, "smoke, passed"),
        ({"scope": Scope.SUBSET, "decision": Decision.NOT_EVALUATED}, "subset, not evaluated"),
        ({"scope": Scope.SHARD, "decision": Decision.NOT_EVALUATED}, "shard, not evaluated"),
        ({"decision": Decision.INCONCLUSIVE}, "inconclusive"),
        ({"decision": None}, "unfinished"),
    ],
)
def test_a_partial_or_broken_run_is_never_taken_for_a_full_one(runs, cli, history, fields, status):
    store(runs, 1, 2)
    store(runs, 2, 90, **fields)
    assert f"20260302-run {status} -" in squeezed(cli("history").stdout.splitlines())
    assert [run["full"] for run in history()["runs"]] == [True, False]
    assert history()["jumps"] == []
    assert "20260302" not in cli("history", "--format", "csv").stdout
    assert "45.0%" not in cli("history", "--format", "html").stdout
    metrics = samples(cli("history", "--format", "prometheus").stdout)
    assert [each.value for each in metrics if each.name == "refusalgate_rate"] == [0.01, 0, 0.02]


def test_environments_are_kept_apart(runs, history):
    store(runs, 1, 0, environment="staging")
    store(runs, 2, 60, environment="canary")
    assert history()["jumps"] == []
    assert [run["id"] for run in history("--environment", "canary")["runs"]] == ["20260302-run"]


def test_dates_and_a_bucket_narrow_it(bad_deploy, cli, history):
    found = history("--since", "2026-03-04", "--until", "2026-03-04", "--bucket", "security")
    assert [[row["bucket"] for row in run["comparisons"]] for run in found["runs"]] == [
        ["security"]
    ]
    assert [move["bucket"] for move in found["jumps"][0]["moves"]] == ["security"]
    assert "30.0%" in cli("history", "--bucket", "security").stdout
    assert history("--bucket", "bank")["jumps"] == []


def test_it_is_rebuilt_from_artifacts_in_folders_and_zips(bad_deploy, runs, cli, history, tmp_path):
    expected = history()
    downloads = tmp_path / "downloads"
    shutil.copytree(runs / "20260301-run", downloads / "build 7" / "renamed")
    shutil.copytree(runs / "20260302-run", downloads / "twice")
    shutil.rmtree(runs / "20260301-run")
    shutil.make_archive(downloads / "artifact", "zip", runs)
    shutil.rmtree(runs)
    assert history(downloads) == expected
    assert history()["runs"] == []
    cli("history", downloads, "--save")
    assert history() == expected
    (tmp_path / "playwright.config.py").unlink()
    shutil.rmtree(runs)
    assert len(history(downloads / "artifact.zip")["runs"]) == 3


def test_what_cannot_be_read_is_named_and_the_rest_is_shown(bad_deploy, runs, cli):
    (runs / "20260301-run" / "rates.json").write_text('{"version": 1, "decis')
    (runs / "20260302-run" / "run.json").write_text('{"version": 99}')
    (runs / "history.jsonl").write_bytes(VERSION_1.read_bytes() + b'{"version": 1, "ru')
    (runs.parent / "cut.zip").write_bytes(b"PK\x03\x04")
    shown = cli("history", "cut.zip")
    for place in ("20260301-run/rates.json", "format version 99", "line 3", "cut.zip"):
        assert place in shown.stderr
    assert "20260304-run" in shown.stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nowhere"], "There is no nowhere."),
        (["playwright.config.py"], "holds no run"),
        (["--bucket", "bnak"], "It has: bank, security."),
        (["--environment", "x"], "It has none"),
        (["--out", "history.png"], "give --format"),
        (["--since", "2026-03-02", "--until", "2026-03-01"], "Swap them."),
        (["--json", "--format", "csv"], "not both"),
    ],
)
def test_bad_usage_names_the_fix(bad_deploy, cli, arguments, said):
    assert said in cli("history", *arguments, code=2).stderr


def test_version_1_of_the_ledger_opens_and_a_later_one_is_refused(runs, cli, history):
    runs.mkdir()
    shutil.copy(VERSION_1, runs / "history.jsonl")
    found = history()
    assert (found["runs"][0]["deploy"], found["runs"][0]["full"]) == ("d1", True)
    assert found["runs"][0]["comparisons"][0]["rate"]["count"] == 2
    assert found["traffic"][0]["topic"] == "cards"
    (runs / "history.jsonl").write_text('{"version": 2}\n')
    assert "Upgrade refusalgate" in cli("history", code=2).stderr


def test_live_traffic_reaches_every_export(bad_deploy, runs, cli, history, tmp_path):
    days = [traffic(1, 10), traffic(2, 20), traffic(2, 5, 100, topic="cards")]
    record_traffic(load_config(), days)
    record_traffic(load_config(), days)
    assert len((runs / "history.jsonl").read_text().splitlines()) == 3
    record_traffic(load_config(), [traffic(1, 1, 300), traffic(2, 30)])
    assert [point["rate"]["count"] for point in history()["traffic"]] == [10, 30, 5]
    assert "30/1,000" in cli("history").stdout

    cli("history", "--out", "rates.prom")
    live = [s for s in samples(Path("rates.prom").read_text()) if s.name.endswith("traffic_rate")]
    assert {sample.labels["topic"]: sample.value for sample in live} == {"": 0.03, "cards": 0.05}
    cli("history", "--out", "rates.csv")
    rows = table(tmp_path / "rates.csv")
    assert [each["rate"] for each in rows if each["source"] == "traffic"] == [
        "0.01",
        "0.03",
        "0.05",
    ]
    assert [each["deploy"] for each in rows if each["bucket"] == "security"] == ["d1", "d2", "d4"]


@pytest.mark.parametrize("name", ["text", "json", "csv", "prometheus"])
def test_text_stays_text_in_what_is_printed(runs, cli, name):
    for day, text in enumerate(ODD_TEXTS, 1):
        rows = [row(bucket, day % 2 * 50, 100) for bucket in (None, *ODD_TEXTS)]
        store(runs, day, rows=rows, build={"deploy": text, text: text}, environment=ODD_TEXTS[6])
        record_traffic(load_config(), [traffic(1, 1, topic=text, deploy=text)])
    assert_harmless(cli("history", "--format", name).stdout.splitlines())


@in_own_thread
def test_the_chart_shows_each_bucket_and_the_jump(bad_deploy, runs, cli, tmp_path):
    store(
        runs,
        5,
        0,
        build={"deploy": ODD_TEXTS[1]},
        rows=[row(ODD_TEXTS[0], 0, 9), row(None, 0, 200)],
    )
    record_traffic(load_config(), [traffic(1, 10), traffic(3, 20)])
    cli("history", "--out", "history.html")
    with opened(tmp_path / "history.html") as page:
        overall = page.get_by_role("img", name="Over-refusal, Overall: from 1.0% to 0.0%")
        assert overall.locator("circle.now").count() == 4
        assert overall.locator(".jump").first.text_content() == "J1 d4"
        assert page.get_by_role("img", name="security: from 2.0% to 30.0%").is_visible()
        assert page.get_by_role(
            "img", name="Live refusals, Overall: from 1.0% to 2.0%"
        ).is_visible()
        assert ODD_TEXTS[0] in page.inner_text("main")
        assert page.evaluate("document.scripts.length + document.images.length") == 0
        assert_accessible(page)


@pytest.mark.parametrize("name", ["text", "html"])
def test_an_empty_history_says_what_to_do(runs, cli, name):
    assert "pytest e2e" in cli("history", "--format", name).stdout
