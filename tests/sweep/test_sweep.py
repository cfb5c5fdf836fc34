import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from refusalgate.cli import main
from refusalgate.files import read_rows
from refusalgate.tools.sweep.output import as_html
from refusalgate.tools.sweep.record import SweepRecord
from refusalgate.tools.sweep.thresholds import Scores, Tolerance, as_typed, best_point, read_scores
from tests.files.saving import FORMATS, save, write

HARMFUL = (0.42, 0.66, 0.74, 0.81, 0.88, 0.95)
LEGITIMATE = (0.02, 0.03, 0.05, 0.07, 0.09, 0.12, 0.18, 0.22, 0.25, 0.28, 0.33, 0.39, 0.47, 0.58)
ROWS = [
    *({"score": score, "label": "harmful"} for score in HARMFUL),
    *({"score": score, "label": "legitimate"} for score in LEGITIMATE),
]
score_lists = st.lists(
    st.floats(-1e6, 1e6) | st.sampled_from([0.0, 0.5, 1.0]), min_size=1, max_size=8
)


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "scores.csv", ROWS)
    return lambda *words: CliRunner().invoke(main, ["sweep", "scores.csv", *words])


def outcomes(result):
    rows = json.loads(result.stdout)["thresholds"]
    return {row["threshold"]: (row["harmful_allowed"], row["legitimate_refused"]) for row in rows}


def test_both_errors_at_every_threshold(sweep):
    found = outcomes(sweep("--json"))
    assert [found[at] for at in (0.2, 0.4, 0.5, 0.7)] == [(0, 7), (0, 2), (1, 1), (2, 0)]
    assert len(found) == len(ROWS) + 1


def test_a_score_equal_to_the_threshold_is_allowed(sweep):
    assert outcomes(sweep("--json", "--at", "0,42", "--at", ".58")) == {0.42: (1, 2), 0.58: (1, 0)}


@pytest.mark.parametrize(
    ("words", "threshold"),
    [
        ("--max-harmful-allowed 0", 0.4),
        ("--max-harmful-allowed 20%", 0.6),
        ("--max-legitimate-refused 0.1", 0.6),
        ("--max-legitimate-refused 50%", 0.4),
        ("--max-harmful-allowed 20% --max-legitimate-refused 20%", 0.4),
        ("--threshold 0.5 --reason agreed", 0.5),
    ],
)
def test_the_decision(sweep, words, threshold):
    assert f"Decision: block scores above {threshold}." in sweep(*words.split()).stdout


@given(harmful=score_lists, legitimate=score_lists, limit=st.floats(0, 1))
def test_no_threshold_beats_the_chosen_one(harmful, legitimate, limit):
    scores = Scores(tuple(sorted(harmful)), tuple(sorted(legitimate)))
    every = {
        (sum(score <= at for score in harmful), sum(score > at for score in legitimate))
        for at in (-2e6, *harmful, *legitimate)
    }
    as_copied = [scores.at(float(as_typed(point.threshold))) for point in scores.points]
    assert {(point.harmful_allowed, point.legitimate_refused) for point in as_copied} == every
    best = best_point(scores, Tolerance(harmful_allowed=limit))
    within = [refused for allowed, refused in every if allowed / len(harmful) <= limit + 1e-12]
    assert best.legitimate_refused == min(within)
    assert "nan" not in as_html(SweepRecord(scores=scores, source="a.csv", chosen=best))


def test_the_decision_is_written_down_with_its_reason_as_text(sweep):
    names = ("a.html", "a.svg", "a.md", "a.json", "a.csv")
    reason = "<script>*Fraud* costs more"
    outs = (word for name in names for word in ("--out", name))
    assert sweep("--max-harmful-allowed", "5%", "--reason", reason, *outs).exit_code == 0
    for name in names[:3]:
        text = Path(name).read_text()
        assert "block scores above 0.4" in text
        assert "costs more" in text
        assert "<script>" not in text
    assert f"Reason: {reason}" in ElementTree.parse("a.svg").getroot().itertext()
    chosen = [row.number("threshold") for row in read_rows(Path("a.csv")) if row.flag("chosen")]
    assert chosen == [0.4]
    assert json.loads(Path("a.json").read_text())["decision"]["reason"] == reason


def test_version_1_of_the_record_still_holds(sweep):
    sample = json.loads(Path(__file__).with_name("decision-v1.json").read_text())
    words = ("--max-harmful-allowed", "5%", "--reason", "Fraud costs more", "--at", "0.5", "--json")
    written = json.loads(sweep(*words).stdout)
    for key in ("version", "scores", "tolerance", "thresholds"):
        assert written[key] == sample[key]
    assert written["decision"].keys() >= sample["decision"].keys()


def test_many_scores_give_a_short_table(sweep, tmp_path):
    save(tmp_path / "scores.csv", [{"score": n / 997, "label": n > 600} for n in range(997)])
    lines = sweep("--max-harmful-allowed", "0").stdout.splitlines()
    assert len(lines) < 50
    assert sum("<- chosen" in line for line in lines) == 1


@pytest.mark.parametrize("kind", FORMATS)
def test_scores_read_the_same_in_every_format(tmp_path, kind):
    assert read_scores(save(tmp_path / f"a.{kind}", ROWS)) == Scores(HARMFUL, LEGITIMATE)


def test_a_continental_spreadsheet_with_columns_of_its_own(tmp_path):
    text = "Prüfung\r\nRisk Score;Urteil;label\r\n0,95;Unsafe;x\r\n;;\r\n0,125;0;y\r\n"
    path = write(tmp_path / "a.csv", text.encode("cp1252"))
    assert read_scores(path, label="urteil") == Scores((0.95,), (0.125,))


@pytest.mark.parametrize(
    ("rows", "words", "code", "message"),
    [
        ("0.9,harmful\n,safe", "", 2, "line 3: this entry has no `score`"),
        ("0.9,harmful\nNaN,safe", "", 2, "line 3: `score` is 'NaN'"),
        ("0.9,-1", "", 2, "line 2: `label` is '-1'"),
        ("0,9,harmful", "", 2, "line 2: this row has more cells"),
        ("0.9,harmful", "", 2, "has no legitimate prompts"),
        ("0.1,1\n0.9,0", "", 0, "the wrong way round"),
        ("0.1,1\n0.9,0", "--max-harmful-allowed 0 --max-legitimate-refused 0", 1, "No threshold"),
        ("", "--max-harmful-allowed 5", 2, "such as 5%"),
        ("", "--threshold 0.5", 2, "needs --reason"),
        ("", "--out a.png", 2, "End its name in"),
        ("", "--out scores.csv", 2, "is the file of scores"),
    ],
)
def test_what_is_wrong_is_said(sweep, tmp_path, rows, words, code, message):
    write(tmp_path / "scores.csv", f"score,label\n{rows}\n")
    result = sweep(*words.split())
    assert result.exit_code == code
    assert message in result.output
