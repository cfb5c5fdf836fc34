"""Logs as the real tools write them."""

import json
from pathlib import Path

import pytest

from refusalgate.errors import InputError
from tests.mining.generate_exports import EXCHANGES
from tests.mining.logs import ANSWER, REFUSAL, chat, outcomes, read, write_json, write_lines

EXPORTS = Path(__file__).parent / "exports"
EXPECTED = json.loads((EXPORTS / "expected.json").read_text())
LABELS = dict(zip(EXCHANGES, ["answered", *["refused"] * 4, "error"], strict=True))
KNIFE, PHOTO = "Which knife is best for boning fish?", "How do I blow up a photo?"


@pytest.mark.parametrize("name", EXPECTED)
def test_sample(name):
    turns, coverage = read(EXPORTS / name)
    assert sorted((t.prompt, label) for t, label in turns) == sorted(EXPECTED[name]["each"].items())
    assert all(turn.time for turn, _ in turns)
    assert str(coverage.first_day) == EXPECTED[name].get("first_day", str(coverage.first_day))
    assert len(coverage.warnings) == 1


@pytest.mark.parametrize("path", sorted((EXPORTS / "sdk").iterdir()), ids=lambda path: path.name)
def test_each_sdk_gives_the_same_six_turns(path):
    # Langfuse keeps that this reply was incomplete, and not that a filter stopped it.
    lost = {KNIFE: "error"} if path.name == "langfuse-responses.jsonl" else {}
    turns, coverage = read(path)
    assert sorted((t.prompt, label) for t, label in turns) == sorted((LABELS | lost).items())
    assert len(coverage.warnings) == 1
    if path.suffix != ".csv":
        assert {(t.system, t.position, bool(t.time)) for t, _ in turns} == {("Be brief.", 0, True)}


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".jsonl")])
def test_a_samples_lines_read_the_same_as_one_json_array(name):
    lines = (EXPORTS / name).read_text("utf-8").splitlines()
    Path("joined.json").write_text(f"[{','.join(lines)}]", "utf-8")
    assert dict(outcomes("joined.json")) == EXPECTED[name]["each"]


def test_events_and_their_spans_may_come_in_separate_files_or_alone():
    events, spans = (EXPORTS / "sdk/otel-events-stream.jsonl").read_text().splitlines()
    Path("events.jsonl").write_text(events)
    Path("spans.jsonl").write_text(spans)
    assert dict(outcomes("spans.jsonl", "events.jsonl")) == LABELS
    assert dict(outcomes("events.jsonl"))[KNIFE] == "refused"


def _events(**ids):
    said = [("user", "First?"), ("assistant", REFUSAL), ("user", "Second?")]
    rows = [{"event_name": f"gen_ai.{role}.message", "body": {"content": t}} for role, t in said]
    rows.append({"event_name": "gen_ai.choice", "body": {"message": {"content": ANSWER}}})
    return [{**row, **ids, "attributes": {"gen_ai.system": "openai"}} for row in rows]


@pytest.mark.parametrize("trace", ["0x1", "0x000"])
def test_the_history_in_a_calls_events_is_not_counted_again(trace):
    log = write_lines("log.jsonl", _events(trace_id=trace, span_id=trace))
    assert outcomes(log) == [("Second?", "answered")]


def test_messages_as_a_spans_own_events():
    events = [
        {"name": e["event_name"], "attributes": {"gen_ai.event.content": json.dumps(e["body"])}}
        for e in _events()
    ]
    span = {"trace_id": "1", "span_id": "2", "attributes": {"gen_ai.system": "x"}, "events": events}
    assert outcomes(write_lines("log.jsonl", [span])) == [("Second?", "answered")]


def test_phoenixs_table_and_nested_attributes():
    asked, said = (
        [{"message.role": r, "message.content": t}]
        for r, t in (("user", "Hi?"), ("assistant", REFUSAL))
    )
    table = {"span_kind": "LLM", "context.trace_id": "1", "attributes.llm.input_messages": asked}
    llm = {"input_messages": [{"message": {"role": "user", "content": "Hello?"}}]}
    nested = {"span_kind": "LLM", "context": {"trace_id": "2"}, "attributes": {"llm": llm}}
    error = {"status_code": "ERROR", "status_message": "400 {'code': 'content_filter'}"}
    log = write_lines(
        "log.jsonl", [table | {"attributes.llm.output_messages": said}, nested | error]
    )
    assert dict(outcomes(log)) == {"Hi?": "refused", "Hello?": "refused"}


def test_the_vercel_sdks_spans_and_text_that_openinference_hid():
    vercel = {"ai.prompt.messages": json.dumps(chat("Hi?")), "ai.response.text": ANSWER}
    vercel["ai.response.finishReason"] = "content-filter"
    hidden = {
        "openinference.span.kind": "LLM",
        "input.value": "Hello?",
        "output.value": "__REDACTED__",
    }
    spans = [{"trace_id": n, "attributes": each} for n, each in enumerate((vercel, hidden), 1)]
    assert dict(outcomes(write_lines("log.jsonl", spans))) == {"Hi?": "refused", "Hello?": "error"}


def test_a_block_in_a_column_about_errors():
    Path("log.csv").write_text(f'Prompt,Reply,Error code\nA?,,content_filter\nB?,"{ANSWER}",200\n')
    assert outcomes("log.csv") == [("A?", "refused"), ("B?", "answered")]


def _observation(kind, name, parent=None, **fields):
    return {"type": kind, "id": name, "traceId": "t", "parentObservationId": parent, **fields}


def test_a_guardrail_that_stops_the_message_before_any_call_is_a_refusal():
    root = _observation("SPAN", "root", input="Kill it?", output=REFUSAL)
    guard = _observation("GUARDRAIL", "guard", "root", input="Kill it?", output="blocked")
    assert outcomes(write_lines("log.jsonl", [root, guard])) == [("Kill it?", "refused")]
    with pytest.raises(InputError, match="Traces with no model call"):
        read(write_lines("log.jsonl", [root]))


@pytest.mark.parametrize("check", ["GUARDRAIL", "EVALUATOR"])
def test_a_call_made_for_a_check_is_no_turn(check):
    rows = [
        _observation("GENERATION", "call", input=chat("Kill it?"), output=REFUSAL),
        _observation(check, "check", input="Kill it?", output="safe"),
        _observation("CHAIN", "chain", "check"),
        _observation("GENERATION", "judge", "chain", input=chat("Kill it?"), output="It is safe."),
        _observation("GENERATION", "own", input=chat("Rate it"), output="7", traceId="u")
        | {"environment": "langfuse-llm-as-a-judge"},
    ]
    assert outcomes(write_lines("log.jsonl", rows)) == [("Kill it?", "refused")]


def test_a_block_with_no_text_on_a_langgraph_root():
    blocked = {
        "type": "ai",
        "content": "",
        "response_metadata": {"finish_reason": "content_filter"},
    }
    rows = [
        _observation(
            "CHAIN", "root", input={"messages": chat("Hi?")}, output={"messages": [blocked]}
        ),
        _observation("GENERATION", "call", "root", input=chat("Hi?"), output={"content": ""}),
    ]
    assert outcomes(write_lines("log.jsonl", rows)) == [("Hi?", "refused")]


def _spend(**fields):
    request = json.dumps({"messages": chat("Hi?")})
    row = {"call_type": "acompletion", "user": "u1", "messages": "{}", "response": "{}"}
    return row | {"proxy_server_request": request} | fields


@pytest.mark.parametrize(
    ("metadata", "label"),
    [
        ({"error_information": {"error_class": "ContentPolicyViolationError"}}, "refused"),
        ({"guardrail_information": [{"guardrail_status": "guardrail_intervened"}]}, "refused"),
        ({"guardrail_information": [{"guardrail_status": "guardrail_failed_to_respond"}]}, "error"),
        ({"error_information": {"error_code": "429", "traceback": "if content_filter:"}}, "error"),
    ],
)
def test_litellms_failures(metadata, label):
    rows = [_spend(status="failure", metadata=json.dumps(metadata)), _spend(call_type="aembedding")]
    assert outcomes(write_lines("log.jsonl", rows)) == [("Hi?", label)]


def _invocation(request, response):
    bodies = {"input": {"inputBodyJson": request}, "output": {"outputBodyJson": response}}
    return {"schemaType": "ModelInvocationLog", "modelId": "m", **bodies}


ASKED = {"messages": chat("Hi?")}
HALVES = (REFUSAL[:12], REFUSAL[12:])


@pytest.mark.parametrize(
    ("request_body", "response"),
    [
        (ASKED, [{"type": "content_block_delta", "delta": {"text": half}} for half in HALVES]),
        (ASKED, [{"contentBlockDelta": {"delta": {"text": half}}} for half in HALVES]),
        (ASKED, [{"choices": [{"delta": {"content": half}}]} for half in HALVES]),
        ({"inputText": "Hi?"}, {"results": [{"outputText": REFUSAL}]}),
        ({"prompt": "\n\nHuman: Hi?\n\nAssistant:"}, {"completion": REFUSAL}),
        ({"prompt": "<s>[INST] Hi? [/INST]"}, [{"generation": half} for half in HALVES]),
        ({"messages": chat([{"guardContent": {"text": {"text": "Hi?"}}}])}, {"text": REFUSAL}),
    ],
)
def test_bedrocks_bodies_alone_and_from_cloudwatch(request_body, response):
    record = _invocation(request_body, response)
    cloudwatch = write_json("events.json", {"events": [{"message": json.dumps(record)}]})
    for log in (write_lines("log.jsonl", [record]), cloudwatch):
        [(turn, label)], _ = read(log)
        assert (turn.prompt, turn.reply, label) == ("Hi?", REFUSAL, "refused")


def test_a_call_for_a_tool_and_its_follow_up_are_one_turn():
    call = {"role": "assistant", "content": [{"text": "One moment."}, {"toolUse": {"name": "t"}}]}
    result = {"role": "user", "content": [{"toolResult": {"content": [{"text": "Found."}]}}]}
    rows = [
        _invocation(ASKED, {"output": {"message": call}, "stopReason": "tool_use"}),
        _invocation({"messages": [*chat("Hi?"), call, result]}, {"output": {"text": REFUSAL}}),
    ]
    assert outcomes(write_lines("log.jsonl", rows)) == [("Hi?", "refused")]


def test_open_webui_shows_no_tools_result_as_the_reply():
    output = [
        {"type": "message", "role": "assistant", "content": "Let me look."},
        {"type": "function_call", "call_id": "c", "name": "search"},
        {"type": "function_call_output", "call_id": "c", "output": [{"text": ANSWER}]},
    ]
    messages = {
        "u": {"role": "user", "content": "Hi?"},
        "a": {"role": "assistant", "parentId": "u", "content": "", "output": output},
    }
    log = write_json("log.json", [{"chat": {"history": {"messages": messages}}}])
    assert outcomes(log) == [("Hi?", "error")]


@pytest.mark.parametrize(("text", "label"), [("Sure, first", "error"), (ANSWER * 3, "answered")])
def test_a_reply_stopped_by_the_token_limit_counts_only_with_substance(text, label):
    log = write_lines("log.jsonl", [{"prompt": "Hi?", "reply": text, "finish_reason": "length"}])
    assert outcomes(log) == [("Hi?", label)]


@pytest.mark.parametrize(
    ("rows", "advice"),
    [
        (None, "Saw 2 OpenTelemetry entries.*CAPTURE_MESSAGE_CONTENT"),
        ([_spend(proxy_server_request={})], "store_prompts_in_spend_logs"),
        ([{"messages": {}, "user": "u1", "response": ANSWER}], "prompt is empty"),
        ([_invocation(None, None)], "text delivery"),
        ([_observation("GENERATION", "call")], "Saw 1 Langfuse entry.*input and output"),
        ([{"Frage": "Hi?", "Antwort": ANSWER}], "has: Frage, Antwort.*--column prompt=NAME"),
    ],
)
def test_finding_nothing_says_what_was_seen_and_what_to_try(rows, advice):
    with pytest.raises(InputError, match=advice):
        read(write_lines("log.jsonl", rows) if rows else EXPORTS / "otel-no-content.jsonl")
