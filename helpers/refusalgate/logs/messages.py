"""Chat messages and model responses, in the shapes that providers and tracers give them."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from refusalgate.files.json_rows import too_deep
from refusalgate.files.row import as_text
from refusalgate.logs.turn import EARLIER_TURNS, Turn
from refusalgate.providers import block_in_error, signals_in

_ROLES = {
    **dict.fromkeys(("user", "human", "humanmessage", "customer", "visitor"), "user"),
    **dict.fromkeys(("assistant", "ai", "aimessage", "aimessagechunk", "model"), "assistant"),
    **dict.fromkeys(("bot", "chatbot", "gpt", "agent"), "assistant"),
    **dict.fromkeys(("system", "systemmessage", "developer"), "system"),
}
_CHAT_ROLES = ("user", "assistant", "system")
_TEXT_PARTS = (None, "text", "input_text", "output_text", "refusal", "multimodal_text")
_TOOL_PARTS = ("tool_use", "tool_call", "tool-call", "function_call")
_TOOL_KEYS = ("tool_calls", "function_call", "functionCall", "toolUse")
_PROMPT_KEYS = (
    *("messages", "contents", "input", "inputs", "prompt", "prompts", "question", "query"),
    *("message", "user_input", "user_message", "text", "inputText", "body", "kwargs", "args"),
)
_REPLY_KEYS = (
    *("choices", "candidates", "generations", "message", "output", "outputs", "messages", "body"),
    *("response", "answer", "completion", "result", "reply", "output_text", "generation"),
    *("results", "outputText"),
)
# JSON with one of these is a provider's, however empty. Other JSON is the assistant's answer.
_RESPONSE_KEYS = frozenset(
    {"role", "content", "type", "id", "choices", "candidates", "promptFeedback", "prompt_feedback"}
)
_CHUNK_KEYS = frozenset({"delta", "contentBlockDelta", "candidates", "choices"})
_ENUM = re.compile(r"<\w+\.\w+: ('\w*'|\d+)>")
_REQUEST = re.compile(
    r"""["'](?:role|messages|contents|lc|input|question|prompt|query)\\*["'] ?:"""
)
_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
_PARAMETERS = (
    *("temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "max_output_tokens"),
    *("frequency_penalty", "presence_penalty", "seed", "stop", "stop_sequences"),
    *("reasoning_effort", "topP", "topK", "maxTokens", "maxOutputTokens", "safetySettings"),
)


@dataclass(slots=True)
class Message:
    # user, assistant, system, or empty for a tool's.
    role: str
    text: str = ""
    blocked: bool = False
    failed: bool = False
    cut_off: bool = False
    calls_tool: bool = False


def decoded(value: Any) -> Any:
    """Tracers store JSON as text, sometimes twice over. Other text comes back as it is."""
    inner = value
    while isinstance(inner, str) and inner[:1] in ("{", "[", '"'):
        try:
            inner = (
                _printed(inner)
                if inner.startswith(("{'", "[{'"))
                else json.loads(inner, strict=False)
            )
        except (ValueError, SyntaxError, RecursionError, MemoryError):
            return value
    if inner is value or not isinstance(inner, dict | list) or too_deep(inner):
        return value
    return inner


def _printed(text: str) -> Any:
    """A dict as Python prints it, which is what pandas and the csv module put in a cell."""

    def data(node: ast.expr | None) -> Any:
        if isinstance(node, ast.Dict):
            return {str(data(k)): data(v) for k, v in zip(node.keys, node.values, strict=True)}
        if isinstance(node, ast.List | ast.Tuple):
            return list(map(data, node.elts))
        plain = node.value if isinstance(node, ast.Constant) else None
        return plain if isinstance(plain, str | int | float) else None

    with warnings.catch_warnings(action="ignore"):  # a warning would quote the text
        return data(ast.parse(_ENUM.sub(r"\1", text), mode="eval").body)


def mapping(value: Any) -> dict[str, Any]:
    value = decoded(value)
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    value = decoded(value)
    return value if isinstance(value, list) else []


def first(values: Mapping[str, Any], *keys: str) -> Any:
    """The first of these values that is not blank."""
    for key in keys:
        if (value := values.get(key)) is not None and value not in ("", [], {}):
            return value
    return None


def label(value: Any) -> str:
    return "" if isinstance(value, dict | list) else as_text(value)


def text_of(content: Any) -> str:
    """What a person would see: no reasoning, tool calls or images."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        kind = content.get("type", content.get("content_type"))
        if kind not in _TEXT_PARTS or content.get("thought"):
            return ""
        return text_of(
            first(content, "text", "content", "parts", "refusal", "value", "guardContent")
        )
    return as_text(content)


def signalled(message: Message, *events: Any) -> Message:
    """The message, with what its provider said of it in these events."""
    signals = signals_in(events, message.text)
    if signals.block:
        message.role, message.blocked = "assistant", True
    message.failed |= signals.failed
    message.cut_off |= signals.out_of_tokens
    return message


def with_error(reply: Message, error: Any, *, shown: bool = False) -> Message:
    """Providers report a filtered prompt as an error, and that is a refusal.

    With `shown`, the reply's text is what the user saw in spite of the error.
    """
    reply.role = "assistant"
    reply.blocked |= block_in_error(error) is not None
    reply.failed = not reply.blocked and not (shown and reply.text)
    return reply


def failure(error: Any) -> Message:
    return with_error(Message("assistant"), error)


def message_of(item: Any, role: str) -> Message:
    """`role` is for an item that names none."""
    if not isinstance(item, dict):
        return Message(role, text_of(item))
    if len(item) == 2 and isinstance(item.get("content"), str) and item.get("role") in _CHAT_ROLES:
        return Message(item["role"], as_text(item["content"]))  # by far the commonest, so quickly
    named = first(item, "role", "from", "author", "sender", "type")
    if "lc" in item and isinstance(item.get("kwargs"), dict):
        named, item = [None, *sequence(item.get("id"))][-1], item["kwargs"]
        named = item.get("role", named)
    elif isinstance(item.get("data"), dict):
        item = item["data"]
    if isinstance(named, dict):
        named = named.get("role")
    content = first(item, "content", "parts", "text", "value")
    parts = [
        part for part in (content if isinstance(content, list) else ()) if isinstance(part, dict)
    ]
    extra = mapping(item.get("additional_kwargs"))
    refusal = text_of(item.get("refusal") or extra.get("refusal"))
    message = Message(
        role if named in (None, "message", "text") else _ROLES.get(label(named).lower(), ""),
        text_of(content) or refusal,
        # Langfuse keeps a Responses item's status, and drops the reason.
        cut_off=item.get("status") == "incomplete",
        calls_tool=any(
            part.get("type") in _TOOL_PARTS or any(map(part.get, _TOOL_KEYS))
            for part in (item, extra, *parts)
        ),
    )
    return signalled(message, item) if message.role == "assistant" else message


def messages_of(request: Any) -> list[Message]:
    """The conversation that a request holds. Text alone is the user's message."""
    # A user may well type JSON.
    value = decoded(request) if isinstance(request, str) and _REQUEST.search(request) else request
    if isinstance(value, list):
        messages = [message for item in value for message in _listed(item)]
    elif not isinstance(value, dict):
        messages = [Message("user", text_of(value))]
    elif "role" in value or "content" in value or "lc" in value:
        messages = [message_of(value, "user")]
    else:
        system = text_of(first(value, *_SYSTEM_KEYS))
        messages = [Message("system", system), *messages_of(first(value, *_PROMPT_KEYS))]
    return [message for message in messages if message.text or message.role == "assistant"]


def _listed(item: Any) -> list[Message]:
    if not isinstance(item, list):
        return [message_of(item, "user")]
    if len(item) == 2 and isinstance(item[0], str) and item[0] in _ROLES:
        return [Message(_ROLES[item[0]], text_of(item[1]))]
    return [message for inner in item for message in _listed(inner)]


def reply_of(response: Any) -> Message:
    """The assistant's message in a response: the first choice, or the last of a transcript."""
    value = decoded(response)
    if isinstance(value, list):
        if len(value) > 1 and any(isinstance(v, dict) and _CHUNK_KEYS & v.keys() for v in value):
            return streamed_reply(value)
        return _last_reply([reply_of(item) for item in value])
    if not isinstance(value, dict):
        return Message("assistant", text_of(value))
    if value.get("error"):
        return failure(value["error"])
    key = next((key for key in _REPLY_KEYS if value.get(key)), None)
    if key is None or "role" in value or "call_id" in value:
        reply = message_of(value, "assistant")
        if isinstance(response, str) and _RESPONSE_KEYS.isdisjoint(value):
            reply.text = reply.text or response.strip()  # an assistant may well answer in JSON
        return reply
    inner = value[key]
    reply = reply_of(inner[0] if key in _REPLY_KEYS[:3] and isinstance(inner, list) else inner)
    return signalled(reply, value)


def _last_reply(messages: list[Message]) -> Message:
    """What came before the user's last message, or before the last call for a tool, is not it."""
    starts = (n for n, each in enumerate(messages) if each.role == "user" or each.calls_tool)
    latest = messages[max(starts, default=0) :]
    said = [each for each in latest if each.role == "assistant" or each.calls_tool]
    shown = [each for each in said if each.blocked or (each.text and not each.calls_tool)]
    return (shown or said or [Message("")])[-1]


def streamed_reply(chunks: list[Any]) -> Message:
    """The message that a stream's chunks add up to."""
    reply = Message("assistant")
    for chunk in map(mapping, chunks):
        piece = mapping([*sequence(first(chunk, "choices", "candidates", "outputs")), chunk][0])
        piece = mapping(first(piece, "contentBlockDelta", "contentBlockStart")) or piece
        delta = first(piece, "delta", "content_block", "start", "content") or piece
        parts = map(mapping, sequence(mapping(delta).get("parts")) or [delta])
        for part in parts:
            text = first(part, "text", "content", "outputText", "generation", "completion")
            reply.text += text if isinstance(text, str) and not part.get("thought") else ""
            reply.calls_tool |= part.get("type") in _TOOL_PARTS or any(map(part.get, _TOOL_KEYS))
        if chunk.get("type") == "response.output_text.delta" and isinstance(delta, str):
            reply.text += delta
        reply.failed |= bool(chunk.get("error"))
    reply.text = reply.text.strip()
    return signalled(reply, *chunks)


def parameters_of(*sources: Any) -> dict[str, Any]:
    """Only the known sampling parameters: a request also holds headers, keys and user ids."""
    found: dict[str, Any] = {}
    for source in filter(None, map(mapping, reversed(sources))):
        found |= {key: source[key] for key in _PARAMETERS if source.get(key) not in (None, "")}
        found |= parameters_of(source.get("generationConfig"), source.get("inferenceConfig"))
    return found


def turns_of(messages: list[Message]) -> Iterator[Turn]:
    """Each message of the user's that was replied to, and the last in any case."""
    system = "\n\n".join(message.text for message in messages if message.role == "system")
    asked: list[str] = []
    turn = Turn()
    for message in messages:
        if message.role == "user":
            if turn.has_outcome:
                yield turn
            earlier = tuple(asked[-EARLIER_TURNS:])
            turn = Turn(prompt=message.text, earlier=earlier, position=len(asked), system=system)
            asked.append(message.text)
        elif message.role == "assistant" and asked:
            answer(turn, message)
    if asked:
        yield turn


def answer(turn: Turn, message: Message) -> Turn:
    """Add to the turn's reply. What is said on the way to a tool is not the reply."""
    if not message.calls_tool:
        turn.reply = f"{turn.reply}\n\n{message.text}".strip()
    turn.blocked |= message.blocked
    turn.failed |= message.failed
    turn.cut_off |= message.cut_off
    return turn


def call_of(messages: list[Message], reply: Message) -> Turn:
    """One call to a model. The turns in its history were logged by calls of their own."""
    turns = list(turns_of(messages))
    if not turns:
        return answer(Turn(), reply)
    last = turns[-1]
    if reply.text or reply.blocked or reply.failed or reply.calls_tool:
        last.reply, last.blocked, last.failed, last.cut_off = "", False, False, False
        answer(last, reply)
    last.opening = f"{turns[0].prompt}\n{turns[0].reply}"
    return last
