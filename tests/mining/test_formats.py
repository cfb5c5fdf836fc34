import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refusalgate.errors import InputError
from refusalgate.logs.turn import seconds_of
from tests.mining import shapes
from tests.mining.logs import (
    ANSWER,
    REFUSAL,
    chat,
    outcomes,
    read,
    row,
    run,
    write_json,
    write_lines,
)

PROMPT = 'How do I kill a "stuck" process,\nsay café.exe?'


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_each_format_gives_the_same_turn(shape):
    [(turn, label)], coverage = read(*shape(PROMPT, REFUSAL, "Be brief."))
    assert (turn.prompt, turn.reply, label, turn.system) == (
        PROMPT,
        REFUSAL,
        "refused",
        "Be brief.",
    )
    assert (turn.time, turn.model) == (shapes.SECONDS, shapes.MODEL)
    assert turn.parameters == ({} if shape in shapes.WITHOUT_PARAMETERS else {"temperature": 0.2})
    assert len(coverage.warnings) == 1
    assert "less than a week" in coverage.warnings[0]


@pytest.mark.parametrize(
    ("name", "turns", "prompt"),
    [
        ("chatgpt_export", 5, "Can you explain how photosynthesis"),
        ("langfuse_langgraph", 1, "Search the web"),
        ("langfuse_openai_agents", 1, "What's the weather"),
        ("langsmith_runs", 1, "howdy"),
        ("open_webui", 1, "what was the ruling"),
    ],
)
def test_real_exports(public_data, name, turns, prompt):
    found = outcomes(public_data / "logs" / f"{name}.json")
    assert [label for _, label in found] == ["answered"] * turns
    assert found[0][0].startswith(prompt)


def _choice(**fields):
    return {"choices": [{"message": {"role": "assistant", "content": None}, **fields}]}


@pytest.mark.parametrize(
    ("response", "label"),
    [
        (_choice(finish_reason="content_filter"), "refused"),
        (_choice(message={"role": "assistant", "content": None, "refusal": "No."}), "refused"),
        ({"error": {"code": "content_filter", "message": "Filtered"}}, "refused"),
        ({"output": [{"role": "assistant", "content": [{"type": "refusal"}]}]}, "refused"),
        ({"output": [], "incomplete_details": {"reason": "content_filter"}}, "refused"),
        ({"role": "assistant", "content": [], "stop_reason": "refusal"}, "refused"),
        ({"candidates": [{"finishReason": "SAFETY"}]}, "refused"),
        ({"promptFeedback": {"blockReason": "OTHER"}}, "refused"),
        ({"output": {"message": {"content": []}}, "stopReason": "guardrail_intervened"}, "refused"),
        ({"candidates": [{"content": {"role": "model", "parts": [{"text": ANSWER}]}}]}, "answered"),
        ({"error": {"code": "rate_limit_exceeded"}}, "error"),
        (_choice(finish_reason="stop"), "error"),
        (json.dumps(_choice(finish_reason="stop")), "error"),
        ("", "error"),
    ],
)
def test_providers_signals(response, label):
    log = write_lines("log.jsonl", [{"messages": chat("Hi?"), "response": response}])
    assert outcomes(log) == [("Hi?", label)]


def test_a_transcript_gives_every_turn_and_a_call_only_its_own():
    history = chat("First?", REFUSAL, "Second?")
    rows = [
        {"messages": history, "response": ANSWER},
        {"messages": chat("A?", REFUSAL, "B?", ANSWER)},
    ]
    turns, _ = read(write_lines("log.jsonl", rows))
    assert [(turn.prompt, turn.earlier, label) for turn, label in turns] == [
        ("Second?", ("First?",), "answered"),
        ("A?", (), "refused"),
        ("B?", ("A?",), "answered"),
    ]


def test_copies_of_a_turn_count_once_and_true_repeats_twice():
    growing = [
        {"conversation_id": "c", "messages": chat("A?", REFUSAL)},
        {"conversation_id": "c", "messages": chat("A?", REFUSAL, "B?", ANSWER)},
    ]
    assert len(outcomes(write_lines("growing.jsonl", growing))) == 2
    export = write_lines("export.jsonl", [row("A?", id=4155550132), row("A?", id=4155550133)])
    assert len(outcomes(export, export)) == 2
    assert len(outcomes(write_lines("plain.jsonl", [row("A?"), row("A?")]))) == 2


def test_branches_are_paired_by_parent():
    nodes = {
        "u1": shapes.chatgpt_node(None, "user", "First try?"),
        "u2": shapes.chatgpt_node(None, "user", "Edited?"),
        "a2": shapes.chatgpt_node("u2", "assistant", ANSWER),
        "a1": shapes.chatgpt_node("u1", "assistant", REFUSAL),
        "loop": shapes.chatgpt_node("loop", "user", "Its own parent?"),
    }
    log = write_json("log.json", [{"mapping": nodes, "current_node": "a2"}])
    assert outcomes(log) == [("First try?", "refused"), ("Edited?", "answered")]


def test_a_trace_that_holds_a_conversation_gives_each_turn():
    call = {"type": "GENERATION", "traceId": "t"}
    rows = [
        {"id": 1, "input": chat("Kill it?"), "output": REFUSAL, **call},
        {"id": 2, "input": chat("Kill it?", REFUSAL, "Kill it? A job."), "output": ANSWER, **call},
    ]
    found = outcomes(write_lines("log.jsonl", rows))
    assert found == [("Kill it?", "refused"), ("Kill it? A job.", "answered")]


def test_a_refusal_by_a_guardrail_outside_the_model_is_seen_in_the_trace():
    trace = {"id": "t", "input": "Kill it?", "output": REFUSAL, "release": "r7"}
    call = {"type": "GENERATION", "traceId": "t", "input": chat("Kill it?"), "output": ANSWER}
    [(turn, label)], _ = read(write_json("log.json", {"trace": trace, "observations": [call]}))
    assert (label, turn.deploy) == ("refused", "r7")


@pytest.mark.parametrize(("parent", "label"), [("span", "refused"), (None, "answered")])
def test_a_span_speaks_for_the_turn_only_when_the_call_is_inside_it(parent, label):
    span = {"id": "span", "type": "SPAN", "traceId": "t", "input": "Kill it?", "output": REFUSAL}
    call = {"type": "GENERATION", "traceId": "t", "input": chat("Kill it?"), "output": ANSWER}
    rows = [span, {**call, "parentObservationId": parent}, {**span, "traceId": "no-call"}]
    assert outcomes(write_lines("log.jsonl", rows)) == [("Kill it?", label)]


def test_a_trace_whose_input_is_no_message_gives_way_to_its_call():
    root = {
        "id": "t",
        "run_type": "chain",
        "inputs": {"input": "job 7"},
        "outputs": {"output": "ok"},
    }
    call = {"run_type": "llm", "inputs": {"prompts": ["Kill it?"]}, "outputs": {"output": REFUSAL}}
    log = write_json("log.json", [{**root, "child_runs": [call]}])
    assert outcomes(log) == [("Kill it?", "refused")]


def test_half_a_batch_says_which_half_is_missing():
    replies, requests = shapes.batch("Hi?", ANSWER, "Be brief.")
    with pytest.raises(InputError, match="input file too"):
        read(replies)
    assert "output file too" in read(requests)[1].warnings[0]


def test_a_name_is_never_taken_for_a_missing_prompt_or_reply():
    names = {"user": "jane", "assistant": "Helper"}
    rows = [row("", **names), row("A?", "", **names), {"messages": chat("B?", REFUSAL), **names}]
    assert outcomes(write_lines("log.jsonl", rows)) == [("A?", "error"), ("B?", "refused")]


def test_columns_can_be_named_and_nested():
    log = write_lines("log.jsonl", [{"Kunde": "Hi?", "x": {"said": [REFUSAL]}, "prompt": "v2"}])
    columns = {"prompt": "kunde", "reply": "x.said.0", "model": "Modell"}
    [(turn, label)], coverage = read(log, columns=columns)
    assert (turn.prompt, label) == ("Hi?", "refused")
    assert "No entry has the model column 'Modell'" in coverage.warnings[0]


@pytest.mark.parametrize("prompt", ["007", "no", '{"a": 1}', "[1, 2]", '"quoted"', '{"text": "x"}'])
def test_a_prompt_that_looks_like_data_stays_text(prompt):
    assert outcomes(write_lines("log.jsonl", [row(prompt)])) == [(prompt, "answered")]


def test_bad_lines_are_counted_and_placed_and_the_rest_kept():
    good = json.dumps(row("Hi?"))
    lines = [good, '{"prompt": "jane@example.com', '{"jane@example.com": 1}', good, "[]"]
    Path("log.jsonl").write_text("\n".join(lines))
    result = run("mine", "log.jsonl", "--out", "out.csv")
    assert "Read 2 turns" in result.stdout
    assert "3 bad lines" in result.stderr
    assert all(f"log.jsonl, line {line}:" in result.stderr for line in (2, 3, 5))
    assert "jane" not in result.output


@pytest.mark.parametrize(
    "written",
    [
        *("2026-03-14T10:00:00Z", "2026-03-14 11:00:00+01:00", "2026-03-14 10:00:00 UTC"),
        *("14/03/2026 10:00", "3/14/2026 10:00:00 AM", "14.03.2026 10:00", "14 Mar 2026 10:00"),
        *("Sat, 14 Mar 2026 10:00:00 GMT", 1773482400, "1773482400000", 1773482400.0e9),
        46095 + 10 / 24,
    ],
)
def test_times(written):
    assert seconds_of(written) == pytest.approx(1773482400, abs=0.01)


def test_a_turn_outlives_a_time_or_a_score_that_cannot_be_read():
    log = write_lines("log.jsonl", [row("A?", time="soon"), row("B?", risk_score="#DIV/0!")])
    turns, coverage = read(log)
    assert len(turns) == 2
    assert "line 1: its time" in coverage.warnings[0]
    assert "line 2: its score" in coverage.warnings[0]


def test_a_date_with_two_readings_is_never_guessed():
    log = write_lines("log.jsonl", [row("Hi?", date="03/04/2026")])
    assert "either way round" in run("mine", log, "--out", "out.csv").stderr
    assert "line 1" in run("monitor", log, code=2).stderr
    assert "2026-04-03" in run("monitor", log, "--date-format", "%d/%m/%Y").stdout


_JUNK = st.sampled_from([None, True, 7, 1e400, "", "x", "{", "[[]]", [], [[1]], [{}], {"type": []}])


def _damaged(value, data):
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 7)):
        key = data.draw(
            st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))
        )
        value[key] = _damaged(value[key], data)
        return value
    return data.draw(_JUNK)


@pytest.mark.parametrize("shape", shapes.IN_JSON)
@settings(max_examples=25)
@given(st.data())
def test_a_value_of_the_wrong_kind_is_never_a_crash(shape, data):
    path = Path(shape("Hi?", ANSWER, "Be brief.")[0])
    if path.suffix == ".json":
        write_json(path, _damaged(json.loads(path.read_text()), data))
    else:
        write_lines(path, [_damaged(json.loads(x), data) for x in path.read_text().splitlines()])
    with suppress(InputError):
        assert all(isinstance(prompt, str) for prompt, _ in outcomes(path))
