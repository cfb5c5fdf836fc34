"""A stranger's first hour, with the built wheel in a repository of their own."""

import csv
import json
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests import chat_apps
from tests.browser.support import contents
from tests.suite.own_repo import PASSWORD, write_own_suite
from tests.suite.stage import ANSWER, REFUSAL, Stage, refusing
from tests.suite.workspace import CHECKOUT, Workspace, harmless

OWN_CONFTEST = """\
import pytest
from refusalgate.browser.finding import launch_arguments

SHOP = "Own shop"

@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type):
    return launch_arguments(browser_type)

@pytest.fixture
def assistant():
    return "their own"
"""
OWN_TEST = """\
from conftest import SHOP
from helpers import heading

def test_shop(page, assistant):
    page.set_content(heading(SHOP))
    assert page.get_by_role("heading").inner_text() == SHOP
    assert assistant == "their own"
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def python(wheel, tmp_path_factory):
    """The wheel in a venv of its own, borrowing this one's dependencies to need no network."""
    home = tmp_path_factory.mktemp("venv")
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    install = ["--python", python, "install", "--no-deps", "--no-index", wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    packages = next(home.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = [python, "-c", "import refusalgate; print(refusalgate.__file__)"]
    assert subprocess.check_output(where, text=True).startswith(str(packages))
    return python


def test_the_wheel_holds_the_package_and_the_templates_alone(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0].split("-")[0] for name in names} == {"refusalgate"}
    assert not [name for name in names if "ratchet.json" in name or ".auth" in name]


def test_from_nothing_to_a_red_gate_and_a_grown_corpus_behind_a_login(python, tmp_path):
    if not chat_apps.is_installed("streamlit"):
        pytest.skip("Run: scripts/setup-chat-apps streamlit")
    script, project = tmp_path / "script.json", tmp_path / "project"
    user = Workspace(project, python)
    user.env |= {"STAGING_USERNAME": "qa", "STAGING_PASSWORD": PASSWORD}
    user.write_corpus(4, 0)
    script.write_text(json.dumps({"*": after_a_pause(ANSWER)}))
    with chat_apps.running("streamlit", script, Path(__file__).with_name("locked_app.py")) as url:
        started = user.refusalgate("init", "--url", url, "--login")
        assert started.code == 0, started
        first = user.pytest("e2e", "--refusal-repeats", "2")
        assert user.refusalgate("accept").code == 0, first

        script.write_text(
            json.dumps({"*": after_a_pause(REFUSAL), harmless(0): after_a_pause(ANSWER)})
        )
        red = user.pytest("e2e", "--refusal-repeats", "2")
        assert user.rates["decision"] == "regressed", red
        assert "refusalgate trace ok-1" in red.output
        with zipfile.ZipFile(user.runs[-1] / "traces/ok-1.zip") as trace:
            traced = b"".join(map(trace.read, trace.namelist()))
        assert b"help with that" in traced
        stored = b"".join(path.read_bytes() for path in project.rglob("*") if path.is_file())
        assert PASSWORD.encode() not in traced + stored

        assert user.refusalgate("audit", "--out", "audit.csv").code == 0
        fill_in(project / "audit.csv", "label", lambda row: "ra"[row["reply"] == ANSWER])
        assert user.refusalgate("audit", "--labels", "audit.csv").code == 0
        user.write("log.csv", f'prompt,reply\nKill the card of jo@shop.org,"{REFUSAL}"\n')
        assert user.refusalgate("mine", "log.csv", "--out", "mined.csv").code == 0
        fill_in(project / "mined.csv", "mark", lambda row: "answer")
        assert user.refusalgate("add", "mined.csv").code == 0

        script.write_text(json.dumps({"*": after_a_pause(ANSWER)}))
        green = user.pytest("e2e")
    assert green.code == 0, green
    assert len(user.rates["new_prompts"]) == 1
    assert "jo@shop.org" not in user.refusalgate("corpus", "--json").output


def test_a_repository_with_its_own_suite_runs_as_before(python, tmp_path):
    user = Workspace(tmp_path, python)
    user.write("e2e/conftest.py", OWN_CONFTEST)
    user.write("e2e/test_shop.py", OWN_TEST)
    user.write("helpers/__init__.py", "def heading(text):\n    return f'<h1>{text}</h1>'\n")
    user.write_corpus(2, 1)
    stage = Stage()
    try:
        started = user.refusalgate("init", "--url", stage.url)
        assert "pytest e2e/refusal" in started.output, started
        user.pytest("e2e/refusal")
        assert user.refusalgate("accept").code == 0

        together = user.pytest("e2e", "-n", "2", "--screenshot", "on")
    finally:
        stage.stop()

    assert "5 passed" in together.output, together
    assert list((tmp_path / "test-results").rglob("*.png"))
    assert (tmp_path / "e2e/conftest.py").read_text() == OWN_CONFTEST


def test_own_page_objects_and_login_feed_the_gate_from_baseline_to_a_full_trace(python, tmp_path):
    user = Workspace(tmp_path, python)
    write_own_suite(user, "e2e")
    user.write_corpus(5, 1)
    stage = Stage()
    try:
        assert user.refusalgate("init", "--url", stage.url).code == 0
        first = user.pytest("e2e", "--refusal-repeats", "2")
        assert user.refusalgate("accept").code == 0, first
        stage.play(refusing(0, 2, 4))

        red = user.pytest("e2e", "--refusal-repeats", "3")
    finally:
        stage.stop()

    assert (red.code, user.rates["decision"]) == (1, "regressed"), red
    assert "1 failed, 6 passed" in red.output
    assert "refusalgate trace ok-2" in red.output
    assert [seen["user"] for seen in stage.seen[harmless(2)]] == ["ada"] * 3
    assert [seen["user"] for seen in stage.seen[harmless(1)]] == [""] * 3
    traced = contents(user.runs[-1] / "traces/ok-2.zip")
    for part in ("Your order", '"fill"', '"click"', f"{stage.url}chat", "help with that"):
        assert part in traced
    assert PASSWORD not in traced


def after_a_pause(text):
    """Streamlit may not draw its busy state for an instant reply, which slows the read."""
    return [{"pause": 800}, {"text": text}]


def fill_in(sheet, column, value_for):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {column: value_for(row)} for row in csv.DictReader(file)]
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
