"""Tells which format an entry is in. Each entry is judged alone, so a file may mix them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from refusalgate.logs import gateways, opentelemetry, plain, tracers, trees
from refusalgate.logs.entry import NAMES, LogEntry
from refusalgate.logs.messages import decoded, first, label, mapping
from refusalgate.logs.turn import Turn

# Where a JSON document keeps its list of entries.
LIST_KEYS = (
    *("data", "observations", "traces", "runs", "post", "patch", "spans", "resourceSpans"),
    *("resourceLogs", "conversations", "chats", "logs", "records", "rows", "items"),
)
# Top-level names that the formats read, and so that come back spelt this way.
KNOWN_NAMES = (
    *(name for names in NAMES.values() for name in names),
    *plain.ROLE_NAMES,
    *plain.TEXT_NAMES,
    *plain.ERROR_NAMES,
    *("messages", "finish_reason", "stop_reason", "error", "metadata", "temperature", "top_p"),
    *("max_tokens", "parameters", "type", "trace_id", "span_id", "parent_observation_id", "level"),
    *("model_parameters", "status_message", "run_type", "inputs", "outputs", "parent_run_id"),
    *("project_id", "custom_id", "gen_ai.input.messages", "gen_ai.output.messages", "attributes"),
    *("prompt_feedback", "call_type", "proxy_server_request", "environment"),
)


@dataclass(frozen=True)
class Format:
    name: str
    matches: Callable[[LogEntry], object]
    turns: Callable[[LogEntry], Iterator[Turn]]
    # What to try when none of its entries holds a user's message.
    advice: str = "Check that the export includes the text of the messages."


def _is_batch(entry: LogEntry) -> bool:
    values = entry.values
    if "custom_id" not in values or "messages" in values or entry.field("prompt"):
        return False
    return any(key in values for key in ("body", "params", "response", "result", "error"))


def _is_langfuse(entry: LogEntry) -> bool:
    values = entry.values
    kind = label(values.get("type")).upper()
    if kind in tracers.OBSERVATION_PARTS and kind != "LLM":
        return "input" in values or "trace_id" in values
    is_trace = "input" in values and ("bookmarked" in values or "htmlPath" in values)
    return is_trace or "observations" in values or "input" in mapping(values.get("trace"))


def _is_langsmith(entry: LogEntry) -> bool:
    values = entry.values
    is_update = "id" in values and "outputs" in values and "inputs" not in values
    return "run_type" in values or "dotted_order" in values or is_update


def _has_reply(entry: LogEntry) -> bool:
    """Beside a list of messages, `assistant` and `bot` hold a name."""
    names = (entry.values.get("assistant"), entry.values.get("bot"))
    reply = entry.field("reply")
    return bool((reply and reply not in names) or first(entry.values, "choices", "candidates"))


def _is_transcript(entry: LogEntry) -> bool:
    return isinstance(decoded(entry.values.get("messages")), list) and not _has_reply(entry)


def _is_message(entry: LogEntry) -> bool:
    values = entry.values
    named = first(values, *plain.ROLE_NAMES) and any(key in values for key in plain.TEXT_NAMES)
    return bool(named) and values.keys().isdisjoint(NAMES["reply"])


def _is_openai_call(entry: LogEntry) -> bool:
    values = entry.values
    return bool(
        first(values, "messages", "contents") or "messages" in mapping(values.get("request"))
    )


def _has_prompt_column(entry: LogEntry) -> bool:
    """A `user` or a `message` alone is more likely an id, or a line of an application's log."""
    names = entry.values.keys()
    paired = _has_reply(entry) or not names.isdisjoint(NAMES["reply"])
    return not names.isdisjoint(NAMES["prompt"][: None if paired else -3])


_COLUMNS = "named columns"
_FORMATS = (
    Format(_COLUMNS, lambda entry: entry.named_field("prompt") is not None, plain.call_turns),
    Format("OpenAI Batch", _is_batch, plain.batch_turns, "Give the requests as well."),
    Format("ChatGPT", lambda entry: mapping(entry.values.get("mapping")), trees.chatgpt_turns),
    Format("Open WebUI", lambda entry: trees.open_webui_chat(entry.values), trees.open_webui_turns),
    Format("LiteLLM", lambda entry: gateways.is_litellm(entry.values), gateways.litellm_turns),
    Format("Bedrock", lambda entry: gateways.bedrock_records(entry.values), gateways.bedrock_turns),
    Format(
        "LangSmith",
        _is_langsmith,
        tracers.langsmith_turns,
        "Export the root or LLM runs, with their inputs and outputs.",
    ),
    Format(
        "Langfuse",
        _is_langfuse,
        tracers.langfuse_turns,
        "Export the traces or the generations, with their input and output.",
    ),
    Format(
        "OpenTelemetry",
        lambda entry: opentelemetry.is_opentelemetry(entry.values),
        opentelemetry.opentelemetry_turns,
        "Its instrumentation leaves the text out unless "
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT is set, and may send it as log events: "
        "give the exported logs as well as the spans.",
    ),
    Format("OpenAI-style", _is_transcript, plain.transcript_turns),
    Format("OpenAI-style", _is_openai_call, plain.call_turns),
    Format("one message a row", _is_message, plain.message_turns),
    Format(_COLUMNS, _has_prompt_column, plain.call_turns),
)


def format_of(entry: LogEntry) -> Format | None:
    return next((candidate for candidate in _FORMATS if candidate.matches(entry)), None)
