"""Gating, re-scoring and merging again leave the order of runs and their history as they were."""

import json
import re
import shutil
from dataclasses import replace
from urllib.parse import unquote

import pytest

from refusalgate.records import Scope
from refusalgate.store import RunFolder, find_run, list_runs
from tests.gate.project import CASES, Project
from tests.gate.worlds import bad_on

TEN_BAD = bad_on(*(case.id for case in CASES[:10]))


@pytest.fixture
def project(runs):
    project = Project(runs.parent)
    project.start()
    project.command("gate")
    return project


def gated(project, assistant=None, *, exit_code=0, **options):
    run = project.run(assistant, **options)
    project.command("gate", run.manifest.id, exit_code=exit_code)
    return run.manifest.id


def change_classifier(project, message="Computer says no."):
    project.configure(f"classifier=ClassifierSettings(block_messages=[{message!r}])")


def history(project, *arguments):
    return json.loads(project.command("history", "--json", *arguments))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_rescoring_an_old_run_leaves_the_newest_run_the_latest(project, runs):
    green, red = gated(project), gated(project, TEN_BAD, exit_code=1)
    before, stored = history(project), snapshot(runs / green)

    for message in ("One.", "Two."):
        change_classifier(project, message)
        project.command("gate", green)
    project.command("gate", exit_code=1)

    assert history(project) == before
    assert snapshot(runs / green) == stored
    assert "Removed 2 runs" in project.command("prune", "--keep", "1")
    assert [folder.path.name for folder in list_runs(runs)] == [red, f"{red}-rescored"]
    assert history(project) == before


def test_a_copy_made_by_the_first_release_is_not_a_run_of_its_own(project, runs):
    green, red = gated(project), gated(project, TEN_BAD, exit_code=1)
    before = history(project)
    copy = RunFolder(shutil.copytree(runs / green, runs / "20270101T000000000Z-abcd"))
    copy.write_manifest(replace(copy.read_manifest(), id=copy.path.name))

    assert find_run(runs).path.name == red
    assert history(project) == before
    project.command("prune", "--keep", "1")
    assert [folder.path.name for folder in list_runs(runs)] == [red]


def test_a_blocked_release_stays_blocked_in_the_history_after_an_accept(project, runs):
    red = gated(project, TEN_BAD, exit_code=1)
    project.command("accept", red, "--reason", "Meant")
    before = history(project)

    project.command("gate", red)
    change_classifier(project)
    project.command("gate", red)

    assert RunFolder(runs / red).read_result().decision == "passed"
    assert history(project) == before
    assert before["runs"][-1]["decision"] == "regressed"
    project.command("history", "--out", "pages/history.html")
    pages = project.root / "pages"
    links = re.findall(r'<a href="(.*?)">(.*?)</a>', (pages / "history.html").read_text())
    reports = {name: (pages / unquote(link)).read_text() for link, name in links}
    assert reports.keys() == {run["id"] for run in before["runs"]}
    assert "<title>Regressed" in reports[red]


def test_a_downloaded_run_is_rescored_into_the_store_and_found_there(project, runs):
    red = gated(project, TEN_BAD, exit_code=1)
    shutil.move(runs / red, project.root / "artifact")
    newest = gated(project)
    change_classifier(project)

    project.command("gate", "artifact", exit_code=1)

    assert find_run(runs).path.name == newest
    assert find_run(runs, "artifact") == find_run(runs, red) == RunFolder(runs / f"{red}-rescored")
    assert len(history(project, "artifact")["runs"]) == 3


def test_shards_merged_twice_are_one_run_dated_when_they_were_asked(project, runs):
    halves = {1: CASES[::2], 2: CASES[1::2]}
    for number, cases in halves.items():
        project.run(only=cases, scope=Scope.SHARD, shard=(number, 2), into="shards")
    red = gated(project, TEN_BAD, exit_code=1)

    project.command("gate", "shards")
    project.command("gate", "shards")

    assert find_run(runs).path.name == red
    assert [run["decision"] for run in history(project, "shards")["runs"]][1:] == [
        "passed",
        "regressed",
    ]


def test_a_resumed_run_replaces_its_inconclusive_entry(project, runs):
    run = project.run()
    folder = RunFolder(runs / run.manifest.id)
    folder.write_observations(run.observations[:5])
    project.command("gate", exit_code=3)
    project.command("history", "--save")

    folder.rates_file.unlink()
    folder.write_observations(run.observations)
    project.command("gate")

    assert history(project)["runs"][-1]["decision"] == "passed"


def test_a_run_resumed_elsewhere_is_not_hidden_by_its_older_copy(project, runs):
    run = project.run(TEN_BAD, into="download")
    folder = RunFolder(project.root / "download" / run.manifest.id)
    folder.write_manifest(replace(run.manifest, finished=None))
    change_classifier(project)
    project.command("gate", "download", exit_code=3)

    folder.write_manifest(run.manifest)
    project.command("gate", "download", exit_code=1)
