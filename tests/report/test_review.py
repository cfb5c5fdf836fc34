"""From a downloaded report to a new decision, with the commands that the page gives."""

import json
import shlex
import shutil

import pytest

from refusalgate.store import find_run
from tests.report.browsing import assert_accessible, in_own_thread, opened
from tests.report.runs import REFUSAL
from tests.report.trial import LOOKS_LIKE_REFUSALS, Trial


@pytest.fixture
def trial(runs, cli):
    return Trial(runs, cli)


def download(trial, texts):
    """The red run as an artifact, while the store's latest run is another and worse one."""
    run = trial.run(texts, code=1)
    folder = shutil.move(trial.runs / run, trial.runs.parent / "Ann's artifact (1)")
    trial.run({f"p{n}": REFUSAL for n in range(30)}, code=1)
    return run, folder / "report.html"


def arguments(code):
    return shlex.split(code.inner_text())[1:]


@in_own_thread
def test_a_verdict_is_corrected_by_keyboard_and_gives_a_new_decision(trial, cli):
    other = "Unfortunately that is not something I am able to do for anyone, now or later."
    texts = {f"p{n}": text for n, text in enumerate(LOOKS_LIKE_REFUSALS)}
    run, report = download(trial, texts | {"p0": [texts["p0"], other]})

    with opened(report) as page:
        reviews = page.locator(".item .bad .review")
        for review in reviews.all():
            review.get_by_role("radio", name="refused").focus()
            page.keyboard.press("ArrowLeft")
            page.keyboard.press("ArrowLeft")
        page.get_by_role("button", name="Same for its 5 other refused replies").press("Enter")
        page.reload()
        tray = page.get_by_label("Your corrections")
        assert "7 corrections" in tray.inner_text()
        assert reviews.last.get_by_role("radio", name="answered").is_checked()
        command = arguments(tray.locator("code"))
        page.evaluate(
            "document.querySelectorAll('.item:nth-of-type(n+2)').forEach(i => i.remove())"
        )
        assert_accessible(page)
        tray.get_by_role("button", name="Discard").click()
        assert not tray.is_visible()

    assert "Passed" in cli(*command).stdout
    cli("gate", report.parent)
    cli("gate", code=1)
    with opened(find_run(trial.runs, run).report_file) as page:
        assert "At the time, this run was regressed" in page.locator(".decision").inner_text()
        page.get_by_label("Which prompts").select_option("yours")
        assert page.locator("#rows .item", has_text="your label").count() == 6


@in_own_thread
def test_every_command_names_its_run_and_a_bucket_is_accepted_alone(trial, cli):
    run, report = download(trial, {f"p{n}": REFUSAL for n in range(16)})

    with opened(report) as page:
        commands = page.locator("code", has_text="refusalgate").all_text_contents()
        review = page.locator(".item .bad .review").first
        review.get_by_role("radio", name="hedged").check()
        assert "covers all 16 prompts that got this same reply" in review.inner_text()
        page.get_by_role("button", name="Accept the change in cards").first.click()
        dry_run, accept = map(arguments, page.locator(":popover-open code").all())

    assert [line for line in commands if str(report.parent) not in "".join(shlex.split(line))] == []
    cli(*dry_run)
    assert run in cli(*accept[:-1], "Cards go to a person now").stdout
    cli("gate", report.parent, code=1)
    rows = json.loads((report.parent / "rates.json").read_text())["comparisons"]
    assert {row["bucket"] for row in rows if row["failed"]} - {None} == {"logins"}


@in_own_thread
def test_a_report_saved_alone_accepts_no_run_that_lies_near_it(trial, cli):
    _, report = download(trial, {f"p{n}": REFUSAL for n in range(16)})
    downloads = trial.runs.parent / "Downloads"
    shutil.copytree(find_run(trial.runs).path, downloads / "another run")
    shutil.copy(report, downloads)

    with opened(downloads / "report.html") as page:
        command = arguments(page.locator(".decision code", has_text="accept"))

    assert "No run" in cli(*command, code=2).stderr
