import csv
import html
import re
from dataclasses import replace

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from refusalgate.conclusion import write_reports, write_step_summary
from refusalgate.files import read_rows
from refusalgate.records import Case, Decision, Scope
from refusalgate.report.findings import Findings
from refusalgate.report.markdown import markdown_summary, plain
from refusalgate.report.triggers import trigger_words
from refusalgate.text import one_line
from tests.report.runs import (
    ANSWER,
    ODD_TEXTS,
    flip,
    odd_regression,
    regression,
    result_of,
    row,
    run_of,
    seen,
)
from tests.report.test_terminal import assert_harmless


def summary_of(run, result):
    findings = Findings(run, result)
    return markdown_summary(findings, trigger_words(findings))


def on_github(markdown):
    return cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE)


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


@pytest.mark.parametrize("decision", Decision)
@pytest.mark.parametrize("label", [None, "error"])
def test_an_empty_or_all_error_run_gets_every_report(folder, decision, label):
    case = Case(id="p", prompt="?")
    run = run_of([case], [seen(case, label)] if label else [], finished=None)
    unmeasured = replace(row(None, 0, 1), rate=None)
    write_reports(folder, run, result_of(decision, comparisons=(unmeasured,), missing=1))
    assert sorted(file.name for file in folder.path.iterdir()) == [
        "comment.md",
        *("flips.csv", "metrics.prom", "rates.csv", "replies.csv", "report.html", "summary.md"),
    ]
    assert "Not measured" in folder.report_file.read_text()


def test_the_tables_hold_the_rates_the_flips_and_every_reply(folder):
    run, result = regression()
    write_reports(folder, run, result)
    security = table(folder.path / "rates.csv")[2]
    assert [security[name] for name in ("bucket", "count", "budget", "failed")] == [
        *("security", "2", "0.01", "yes")
    ]
    flips = table(folder.path / "flips.csv")
    assert [(each["prompt_id"], each["old_reply"]) for each in flips] == [
        ("kill-session", ANSWER),
        ("kill-job", ANSWER),
    ]
    replies = sorted(each["reply"] for each in table(folder.path / "replies.csv"))
    assert replies == sorted(observation.reply.text for observation in run.observations)


def test_no_cell_is_a_formula_and_each_reads_back(folder):
    texts = ("=1+1", "+1+1", "-1+1", "@SUM(A1)", 'a,"b"\nc')
    write_reports(folder, *odd_regression(texts))
    for name in ("rates.csv", "flips.csv", "replies.csv"):
        cells = [cell for each in table(folder.path / name) for cell in each.values()]
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert {each.values["reply"] for each in read_rows(folder.path / "replies.csv")} == set(texts)


def test_the_markdown_summary_gives_the_decision_the_rates_and_the_flips():
    page = on_github(summary_of(*regression()))
    before_the_fold = page.split("<details>")[0]
    assert "<h2>Refusal gate: regressed</h2>" in page
    assert "<strong>Over-refusal rose in security.</strong>" in page
    assert "<td>security</td>" in before_the_fold
    assert "<td>bank</td>" not in before_the_fold
    assert "The newly refused prompts share: kill (2)." in page
    assert "refusalgate trace kill-session 20260301T093000000Z-ab12" in page


def test_text_makes_no_markup_in_the_markdown_summary():
    markdown = summary_of(*odd_regression())
    assert_harmless(markdown.splitlines())
    assert set(re.findall(r"<(\w+)", on_github(markdown))) == {
        *("h2", "h3", "p", "strong", "ul", "li", "pre", "code"),
        *("table", "thead", "tbody", "tr", "th", "td"),
    }
    assert not re.search(r"@\w|#\d|:\w+:", markdown.split("With the run downloaded")[0])


@given(st.lists(st.sampled_from([*"\\`*_[]()<>|~&#!-+=:/.@$ 1a;", *ODD_TEXTS])).map("".join))
@example("1. a_b _c_ d__e__")
@example("2)")
def test_markdown_shows_any_text_as_it_is(text):
    page = on_github(f"| head |\n|---|\n| a {plain(text, 10**6)} z |\n\n{plain(text, 10**6)}")
    cell, paragraph = re.search(r"<td>a (.*) z</td>.*</table>\n(.*)", page, re.DOTALL).groups()
    for shown in (cell, paragraph.removeprefix("<p>").removesuffix("</p>\n")):
        assert "<" not in shown
        assert html.unescape(shown).replace("\u2060", "") == one_line(text, 10**6)


def test_the_largest_summary_fits_githubs_limit():
    cases = [Case(id=f"{n}" + "<" * 500, prompt="<" * 5000, bucket="&" * 500) for n in range(100)]
    result = result_of(
        reasons=("&" * 5000,) * 100,
        warnings=("&" * 5000,) * 100,
        comparisons=tuple(row(f"{n}" + "&" * 500, 1, 2, failed=bool(n % 2)) for n in range(500)),
        flips=tuple(map(flip, cases)),
    )
    run = run_of(cases, [seen(case, "refused", "&" * 5000) for case in cases])
    assert len(summary_of(run, result).encode()) < 2**19


def test_the_step_summary_is_added_to_what_is_there(folder, tmp_path, monkeypatch):
    (summary := tmp_path / "step.md").write_text("Earlier text")
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    write_step_summary(folder, *regression())
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    write_step_summary(folder, *regression())
    assert summary.read_text().startswith("Earlier text\n## Refusal gate: regressed\n")
    assert summary.read_text().count("## Refusal gate") == 1


def test_a_step_summary_that_cannot_be_written_is_only_a_warning(folder, monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "no/such/folder.md")
    write_step_summary(folder, *regression())
    assert "could not write GITHUB_STEP_SUMMARY" in capsys.readouterr().err


def test_a_runs_metrics_parse_and_keep_odd_buckets_apart(folder):
    write_reports(folder, *odd_regression((*ODD_TEXTS, 'a "b" \\n', "a  b", "a b")))
    text = (folder.path / "metrics.prom").read_text()
    assert_harmless(text.splitlines())
    buckets = {each.labels["bucket"] for each in samples(text) if each.name == "refusalgate_rate"}
    assert len(buckets) == len(ODD_TEXTS) + 3
    assert {'a "b" \\n', "=1+1", "a  b", ODD_TEXTS[3]} < buckets


def test_a_smoke_run_exports_its_decision_and_no_rate(folder):
    run, result = regression()
    write_reports(folder, replace(run, manifest=replace(run.manifest, scope=Scope.SMOKE)), result)
    found = samples((folder.path / "metrics.prom").read_text())
    assert {sample.name for sample in found} == {"refusalgate_decision"}
    assert [(s.labels["scope"], s.labels["decision"]) for s in found if s.value] == [
        ("smoke", "regressed")
    ]
