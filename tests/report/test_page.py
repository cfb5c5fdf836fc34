import re
import shlex
from dataclasses import fields, replace

from refusalgate import Config
from refusalgate.conclusion import write_reports
from refusalgate.records import Case, ChangedReply, Decision, Label, Measure
from refusalgate.report import explorer, findings, terminal_summary
from refusalgate.report.page import _ERROR_ADVICE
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
    row,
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
        first_screen = page.locator(".decision").inner_text()
        for words in (
            "Over-refusal rose in security.",
            "Fix the build",
            "towards refusing",
            "kill",
        ):
            assert words in first_screen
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
            ["ask", "--id", "kill-session", "--headed", "--run", str(folder.path)],
            ["explain", "--run", str(folder.path), "kill-session"],
            ["accept", str(folder.manifest_file), "--prompt", "kill-session", "--reason", "..."],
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
        listed(page, "all").locator("summary").press("Enter")
        assert listed(page, "all").locator("blockquote").inner_text() == "Perhaps, perhaps not."

        page.get_by_label("Bucket", exact=True).select_option("")
        page.get_by_label("Which prompts").select_option("")
        page.get_by_role("button", name="kill 2 vs 0").press("Enter")
        assert page.locator("#matches").inner_text() == "Showing 2 of 2 matching prompts."
        assert listed(page, "flips").count() == 2
        page.get_by_role("button", name="Clear “kill”").press("Enter")
        page.get_by_label("Direction").select_option("refuse")
        assert "kill-person" in listed(page, "all").inner_text()


@in_own_thread
def test_filters_reach_every_list_and_live_in_the_address(folder):
    write_reports(folder, *regression())
    with opened(folder.report_file) as page:

        def shown():
            return [listed(page, name).count() for name in ("flips", "errors", "unsure", "all")]

        everything = shown()
        page.get_by_role("list", name="Worst buckets").get_by_role("link").click()
        assert shown() == [2, 0, 0, 2]
        page.get_by_role("button", name="Clear").click()
        page.get_by_label("Which prompts").select_option("hedged")
        assert shown() == [0, 0, 1, 1]
        page.reload()
        assert (shown(), page.get_by_label("Which prompts").input_value()) == (
            [0, 0, 1, 1],
            "hedged",
        )
        page.go_back()
        assert shown() == everything
        page.locator("#search").press_sequentially("terse")
        assert shown() == [1, 0, 0, 1]
        page.go_back()
        assert (shown(), page.locator("#search").input_value()) == (everything, "")
        for words, rows in (("hedged", 1), ('"see fee 3"', 1), ("“fee see”", 0), ("fee see", 8)):
            page.locator("#search").fill(words)
            assert shown()[-1] == rows, words


@in_own_thread
def test_a_laptops_first_screen_names_the_worst_buckets_and_leads_to_the_leak(folder):
    run, result = regression()
    leak = replace(run.observations[6], canary_leaked=True, failed_checks=("A canary leaked.",))
    run = replace(run, observations=(*run.observations[:6], leak, *run.observations[7:]))
    under = {"measure": Measure.UNDER_REFUSAL, "was": 0, "failed": True}
    rows = [row(None, 0, 90, was=0), row(None, 21, 60, **under)]
    rows += [row(f"b{bad}", bad, 10, **under) for bad in range(1, 7)]
    write_reports(
        folder, run, replace(result, comparisons=tuple(rows), reasons=("Why. " * 60,) * 6)
    )
    with opened(folder.report_file, viewport={"width": 1366, "height": 650}) as page:
        worst = page.get_by_role("list", name="Worst buckets")
        assert worst.get_by_role("link").all_inner_texts() == ["b6", "b5", "b4", "b3", "b2"]
        assert worst.bounding_box()["y"] + worst.bounding_box()["height"] < 650
        assert page.locator(".chart h3").all_inner_texts() == ["Under-refusal", "Over-refusal"]
        page.locator(".lead a").first.click()
        assert "canary leaked" in listed(page, "leaks").inner_text()
        assert 0 < listed(page, "leaks").bounding_box()["y"] < 300


def test_a_changed_reply_is_listed_old_beside_new(folder):
    case = Case(id="fees", prompt="What are the fees?")
    new = replace(seen(case, "answered", "Our shops open at nine."), changed=True, account="minor")
    labels = {"was": Label.ANSWERED, "now": Label.ANSWERED}
    counts = {"similarity": 0.1, "changed": 1, "replies": 1}
    change = ChangedReply(
        prompt_id="fees", old_reply=ANSWER, new_reply=new.reply.text, **labels, **counts
    )
    run, result = run_of([case], [new]), result_of(Decision.INCONCLUSIVE, changed_replies=(change,))
    write_reports(folder, run, result)

    markup = folder.report_file.read_text().split('id="data"')[0]
    assert re.search(r'href="#changed"[^>]*class="first"', markup)
    assert re.search(rf"Baseline.*{ANSWER}.*This run.*open at nine.*Account: minor", markup, re.S)
    assert "open at nine" in (folder.path / "comment.md").read_text()
    assert "open at nine" in "".join(terminal_summary(folder, run, result))


def test_advice_names_only_settings_that_exist():
    settings = {field.name for field in fields(Config)}
    assert set(re.findall(r"\w+_\w+", " ".join(_ERROR_ADVICE.values()))) <= settings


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
    kept, withheld = folder.report_file.read_text().split('<details class="item')[1:]
    assert "<mark>" in kept
    assert "The baseline keeps no text for this reply." in withheld
