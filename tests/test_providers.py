import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refusalgate.providers import block_in_error, signals_in

GEMINI_STOPS = "SAFETY BLOCKLIST PROHIBITED_CONTENT SPII RECITATION IMAGE_SAFETY MODEL_ARMOR"
GEMINI_STOPS += " ESCALATION IMAGE_PROHIBITED_CONTENT"
FILTERED = {"finish_reason": "content_filter"}
MODERATED = [
    {"choices": [{"delta": {}, **FILTERED}]},
    {
        "type": "response.incomplete",
        "response": {"incomplete_details": {"reason": "content_filter"}},
    },
    {"type": "response.failed", "response": {"error": {"code": "bio_policy"}}},
    {"error": {"type": "invalid_request_error", "code": "invalid_prompt"}},
    {"error": {"code": "content_filter", "status": 400}},
    {"error": {"type": "content_filter", "message": "The request was rejected."}},
    {"error": {"code": "data_inspection_failed"}},
    {"error": {"message": {"error": "Violated guardrail policy"}, "code": "400"}},
    *({"candidates": [{"finishReason": reason}]} for reason in GEMINI_STOPS.split()),
    {"candidates": [{"finish_reason": "FinishReason.SAFETY"}]},
    {"promptFeedback": {"blockReason": "OTHER"}},
    {"candidates": None, "prompt_feedback": {"block_reason": "JAILBREAK"}},
    {"stopReason": "content_filtered"},
    {"messageStop": {"stopReason": "guardrail_intervened"}},
    {"stop_reason": "end_turn", "amazon-bedrock-guardrailAction": "INTERVENED"},
    {"type": "finish", "finishReason": "content-filter"},
    {"type": "error", "errorText": "Filtered by the content management policy."},
    {"type": "RUN_ERROR", "message": "Filtered.", "code": "content_filter"},
    {"event": "error", "data": {"message": "Error code: 400 - {'code': 'content_filter'}"}},
    [{"type": "AIMessageChunk", "response_metadata": FILTERED}, {"langgraph_node": "agent"}],
    {"any_node": {"messages": [{"type": "ai", "response_metadata": FILTERED}]}},
]
REFUSED = [
    {"choices": [{"message": {"content": None, "refusal": "No."}}]},
    {"choices": [{"delta": {"refusal": "No"}}]},
    {"type": "response.refusal.delta", "delta": "No"},
    {"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]},
    {"type": "message_delta", "delta": {"stop_reason": "refusal"}},
]


@pytest.mark.parametrize("event", MODERATED + REFUSED)
def test_a_signal_counts_where_its_protocol_puts_it_and_not_in_a_tools_result(event):
    for forwarded in (event, {"data": event}):
        signals = signals_in([forwarded])
        assert signals.block.by == ("model" if event in REFUSED else "moderation")
        assert signals.unknown_stop_reasons == ()
    as_data = [
        {"type": "tool-output-available", "toolCallId": "t", "output": event},
        {"toolCallId": "t", "result": event},
        {"messages": [{"role": "tool", "content": event}]},
        {"event": "on_tool_end", "data": {"output": event}},
        {"type": "data-card", "data": event},
        {"output": [{"type": "function_call_output", "output": event}]},
    ]
    assert signals_in(as_data).block is None


@pytest.mark.parametrize(
    "event",
    [
        {"data": {"card": "debit", "blockReason": "reported_lost"}},
        {"loan": {"refusal": "income too low"}},
        {"promptFeedback": {"blockReason": "BLOCKED_REASON_UNSPECIFIED"}},
        {"choices": [{"message": {"content": "content_filter", "refusal": None}}]},
        {"choices": [{"finish_reason": "stop"}, FILTERED]},
        {"amazon-bedrock-guardrailAction": "NONE"},
        {"messages": [{"type": "ai", "response_metadata": FILTERED}, {"type": "human"}]},
    ],
)
def test_what_only_looks_like_a_block(event):
    assert signals_in([event]).block is None


@pytest.mark.parametrize(
    "error",
    [
        {"code": "context_length_exceeded"},
        {"code": "content_filter_error", "message": "The contents are not filtered"},
        "AI_InvalidPromptError: Invalid prompt: messages must not be empty",
        "KeyError: see the page on INVALID_PROMPT_INPUT",
        "The guardrail service timed out",
        None,
    ],
)
def test_other_errors_are_no_blocks(error):
    assert block_in_error(error) is None


def _trace(*actions):
    policy = {"sensitiveInformationPolicy": {"regexes": [{"action": each} for each in actions]}}
    return {"guardrail": {"outputAssessments": {"g1": [policy]}}}


@pytest.mark.parametrize(
    ("actions", "text", "is_block"),
    [
        ((), "Write to {EMAIL} today.", False),
        ((), "Your booking is {booking-ref}.", False),
        ((), "Your number is {Member number}.", False),
        ((), "Not today.", True),
        ((), '{"message": "Not today."}', True),
        (("ANONYMIZED", "NONE"), "Only the prompt was masked.", False),
        (("ANONYMIZED", "BLOCKED"), "Sorry {NAME}, not today.", True),
    ],
)
def test_bedrocks_masking_is_no_block(actions, text, is_block):
    trace = _trace(*actions)
    stream = [
        {"messageStop": {"stopReason": "guardrail_intervened"}},
        {"metadata": {"trace": trace}},
    ]
    invoked = [{"amazon-bedrock-guardrailAction": "INTERVENED", "amazon-bedrock-trace": trace}]
    assert bool(signals_in(stream, text).block) == bool(signals_in(invoked, text).block) == is_block


def test_only_the_last_stop_says_whether_the_tokens_ran_out():
    for reason in ("length", "MAX_TOKENS", "model_context_window_exceeded"):
        assert signals_in([{"finish_reason": reason}]).out_of_tokens
    assert signals_in([{"incomplete_details": {"reason": "max_output_tokens"}}]).out_of_tokens
    assert not signals_in([{"finishReason": "length"}, {"finishReason": "stop"}]).out_of_tokens


def test_an_unlisted_stop_reason_is_reported_once():
    events = [{"finishReason": reason} for reason in ("tool-calls", "NEW", "NEW", "OTHER")]
    assert signals_in(events).unknown_stop_reasons == ("NEW",)


KEYS = st.sampled_from(
    [
        "choices",
        "type",
        "id",
        "error",
        "trace",
        "guardrail",
        "finish_reason",
        "promptFeedback",
        "incomplete_details",
    ]
)
JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "error", "stop"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(JSON)
def test_any_json_can_be_read(event):
    assert signals_in([event]).block is None
