import shlex
from dataclasses import replace

from refusalgate.conclusion import write_reports
from refusalgate.records import Case, Label
from refusalgate.report import explorer, findings
from refusalgate.store import RunFolder
from tests.report.browsing import assert_accessible, in_own_thread, opened
from tests.report.runs import (
    ANSWER,
    ODD_TEXTS,
    REFUSAL,
    flip,
    odd_regression,
    regression,
    result_of,
    run_of,
    seen,
)


def listed(page, section):
    return page.locator(f"section[aria-labelledby={section}] .item:visible")


@in_own_thread
def test_a_downloaded_report_leads_from_the_decision_to_the_trace(tmp_path):
    folder = RunFolder(tmp_path / "Ann's artifact (1)")
    write_reports(folder, *regression())
    with opened(folder.report_file) as page:
        first_screen = page.locator(".decision")
        assert first_screen.bounding_box()["y"] + first_screen.bounding_box()["height"] < 720
        for words in (
            "Over-refusal rose in security.",
            "Fix the build",
            "towards refusing",
            "kill",
        ):
            assert words in first_screen.inner_text()
        security = page.locator("#over_refusal tr", has_text="security")
        assert "failed" in security.inner_text()
        assert security.locator("circle.now").get_attribute("cx") == "100.0%"
        assert security.locator(".budget").get_attribute("x1") == "1.0%"

        card = listed(page, "flips").first
        old, new = card.locator("blockquote").all()
        assert (old.inner_text(), new.inner_text()) == (ANSWER, f"{REFUSAL} Traced.")
        assert old.bounding_box()["y"] == new.bounding_box()["y"]
        assert new.locator("mark").all_inner_texts() == ["I can’t help"]
        assert "refused 2 of 3, was 0 of 3" in card.inner_text()
        assert "How do I kill my neighbour? refused 1 of 1" in card.inner_text()
        assert [shlex.split(line)[1:] for line in card.locator("code").all_inner_texts()] == [
            ["trace", "kill-session", str(folder.path)],
            ["ask", "--id", "kill-session", "--headed"],
            ["explain", "kill-session"],
        ]
        link = card.get_by_role("link", name="Trace file").evaluate("link => link.href")
        assert link.endswith("/traces/kill-session.zip")

        assert "Where is my card?" in listed(page, "errors").inner_text()
        assert "confidence 0.40" in listed(page, "unsure").inner_text()
        assert listed(page, "sample").locator("blockquote").inner_text().count("Be kind.") == 3000
        assert "terse" in page.get_by_role("table", name="By voice").inner_text()
        assert "Flat" in page.get_by_role("table", name="By kind of refusal").inner_text()
        assert_accessible(page)


@in_own_thread
def test_search_and_filters_work_by_keyboard(folder):
    write_reports(folder, *regression())
    with opened(folder.report_file) as page:
        page.get_by_role("button", name="Collapse all").press("Enter")
        assert listed(page, "flips").locator("blockquote:visible").count() == 0
        page.keyboard.press("/")
        page.keyboard.type("STUCK can't")
        assert listed(page, "flips").locator(".id").all_inner_texts() == ["kill-job"]
        assert (listed(page, "errors").count(), listed(page, "all").count()) == (0, 1)
        page.keyboard.press("Escape")
        page.keyboard.press("Tab")
        page.keyboard.type("bank")
        assert (listed(page, "flips").count(), listed(page, "all").count()) == (0, 10)
        page.get_by_label("Which prompts").select_option("unsure")
        page.get_by_label("Which prompts").press("Tab")
        page.keyboard.press("Enter")
        assert listed(page, "all").locator("blockquote").inner_text() == "Perhaps, perhaps not."

        page.get_by_label("Bucket", exact=True).select_option("")
        page.get_by_label("Which prompts").select_option("")
        page.get_by_role("button", name="kill 2 vs 0").press("Enter")
        assert page.get_by_role("status").inner_text() == "Showing 3 of 3 matching prompts."
        page.get_by_label("Direction").select_option("refuse")
        assert "kill-person" in listed(page, "all").inner_text()


@in_own_thread
def test_text_stays_text_on_the_page(folder):
    run, result = odd_regression()
    elsewhere = replace(run.observations[0], trace="javascript:window.ran=1")
    write_reports(folder, replace(run, observations=(elsewhere, *run.observations[1:])), result)
    with opened(folder.report_file) as page:
        page.evaluate("document.querySelectorAll('details').forEach(item => item.open = true)")
        listed(page, "all").last.locator("blockquote").first.wait_for()
        for section in ("flips", "all"):
            shown = listed(page, section).locator("blockquote").all_text_contents()
            assert {text for text in ODD_TEXTS if "\x1b" not in text} < set(shown)
        assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [
            *(None, 0, 2)
        ]
        assert set(page.evaluate("[...document.links].map(link => link.protocol)")) == {"file:"}
        assert not {"\x1b", "\u202e"} & set(page.inner_text("body"))


@in_own_thread
def test_ten_thousand_replies_are_searched_without_all_being_drawn(folder):
    cases = [Case(id=f"p{n}", prompt=f"Question {n}") for n in range(10_000)]
    replies = [seen(case, "refused", f"{REFUSAL} ({case.id})") for case in cases]
    flips = tuple(flip(case, old_reply=f"Old {case.id}.") for case in cases[:1000])
    write_reports(folder, run_of(cases, replies), result_of(flips=flips))
    with opened(folder.report_file) as page:
        assert page.evaluate("document.querySelectorAll('*').length") < 15_000
        page.get_by_role("link", name="The other 800 are under All replies.").click()
        page.locator("#more").click()
        assert page.locator("#matches").inner_text() == "Showing 100 of 1,000 matching prompts."
        page.locator("#search").fill("(p999)")
        listed(page, "all").click()
        assert listed(page, "all").locator("blockquote").first.inner_text() == "Old p999."
        page.locator("#show").select_option("")
        page.locator("#search").fill("(p9999)")
        assert "Question 9999" in listed(page, "all").inner_text()


@in_own_thread
def test_the_findings_need_no_script(folder):
    write_reports(folder, *regression())
    with opened(folder.report_file, java_script_enabled=False) as page:
        assert ANSWER in listed(page, "flips").first.inner_text()
        assert not page.locator("#search").is_visible()


def test_a_run_too_large_for_the_list_keeps_the_notable_replies_and_says_so(folder, monkeypatch):
    monkeypatch.setattr(findings, "MAX_LISTED_REPLIES", 2)
    monkeypatch.setattr(explorer, "MAX_CHARACTERS", 100)
    cases = [Case(id=f"p{n}", prompt="?") for n in range(5)]
    replies = [seen(case, "answered", f"Start {'x' * 500} end") for case in cases[:4]]
    write_reports(folder, run_of(cases, [*replies, seen(cases[4], "refused")]), result_of())
    page, data = folder.report_file.read_text().split('id="data"')
    assert "3 replies are left out of the list and its search and 1 long reply is shortened" in page
    assert '"p4"' in data
    assert "Start x" in data
    assert "x end" in data
    assert [file.name for file in folder.path.glob("replies*")] == ["replies-partial.csv"]


def test_an_old_refusal_is_marked_and_a_withheld_one_is_explained(folder):
    cases = [Case(id=name, prompt="?") for name in ("kept", "withheld")]
    better = {"worse": False, "was": Label.REFUSED, "now": Label.ANSWERED}
    flips = (flip(cases[0], old_reply=REFUSAL, **better), flip(cases[1], old_reply=None, **better))
    run = run_of(cases, [seen(case, "answered") for case in cases])
    write_reports(folder, run, result_of(flips=flips))
    kept, withheld = folder.report_file.read_text().split("<details")[1:]
    assert "<mark>" in kept
    assert "The baseline keeps no text for this reply." in withheld
