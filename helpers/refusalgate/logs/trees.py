"""Open WebUI and ChatGPT exports: trees, in which an edit or a second try starts a branch."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from refusalgate.logs.entry import LogEntry
from refusalgate.logs.messages import (
    Message,
    answer,
    label,
    mapping,
    message_of,
    parameters_of,
    reply_of,
    signalled,
    text_of,
    with_error,
)
from refusalgate.logs.turn import EARLIER_TURNS, Turn

# Open WebUI folds reasoning and tool calls into the reply's text.
_FOLDED = re.compile(r'(?s)<details type="(?:reasoning|tool_calls)".*?(?:</details>|\Z)')


@dataclass(frozen=True)
class _Node:
    parent: str
    message: Message
    time: float | None
    model: str


def open_webui_chat(values: dict[str, Any]) -> dict[str, Any]:
    """Empty when the entry is no such chat."""
    chat = mapping(values.get("chat")) or values
    return chat if isinstance(mapping(chat.get("history")).get("messages"), dict) else {}


def open_webui_turns(entry: LogEntry) -> Iterator[Turn]:
    chat = open_webui_chat(entry.values)
    nodes = {}
    for key, value in mapping(chat["history"])["messages"].items():
        item = mapping(value)
        message = message_of(item, "")
        # Newer versions keep the reply as Responses items, and may leave `content` empty.
        message.text = _FOLDED.sub("", reply_of(item.get("output")).text or message.text).strip()
        message.cut_off |= item.get("done") is False
        if error := item.get("error"):
            with_error(message, [error, item.get("content")] if error is True else error)
        time = entry.time(item.get("timestamp"))
        nodes[key] = _Node(label(item.get("parentId")), message, time, label(item.get("model")))
    settings = mapping(chat.get("params"))
    facts = entry.facts(chat)
    facts.system = text_of(settings.get("system") or chat.get("system"))
    facts.parameters = parameters_of(settings)
    yield from _tree_turns(nodes, facts, entry)


def chatgpt_turns(entry: LogEntry) -> Iterator[Turn]:
    nodes = {}
    facts = entry.facts()
    for key, value in mapping(entry.values["mapping"]).items():
        item = mapping(mapping(value).get("message"))
        message, metadata = message_of(item, ""), mapping(item.get("metadata"))
        instructions = text_of(mapping(item.get("content")).get("user_instructions"))
        if instructions or message.role == "system":
            facts.system = f"{facts.system}\n\n{instructions or message.text}".strip()
        to_tool = item.get("recipient") not in (None, "all")
        if to_tool or metadata.get("is_visually_hidden_from_conversation"):
            message.role = ""
        signalled(message, {"finish_reason": mapping(metadata.get("finish_details")).get("type")})
        time, model = entry.time(item.get("create_time")), label(metadata.get("model_slug"))
        nodes[key] = _Node(label(mapping(value).get("parent")), message, time, model)
    yield from _tree_turns(nodes, facts, entry)


def _tree_turns(nodes: dict[str, _Node], facts: Turn, entry: LogEntry) -> Iterator[Turn]:
    """Every branch counts: a refusal that the user retried is on one that was left behind."""
    facts.conversation = facts.record or facts.conversation or entry.place
    children: dict[str | None, list[str]] = {}
    for key, node in nodes.items():
        children.setdefault(node.parent if node.parent in nodes else None, []).append(key)
    stack = [(key, Turn()) for key in reversed(children.get(None, []))]
    while stack:
        key, above = stack.pop()
        turn, below = _advanced(above, nodes[key], key), children.get(key, [])
        ends = not below or any(nodes[child].message.role == "user" for child in below)
        if ends and turn.prompt and (turn.has_outcome or not below):
            yield turn.filled_from(facts)
        stack += [(child, turn) for child in reversed(below)]


def _advanced(turn: Turn, node: _Node, key: str) -> Turn:
    if node.message.role == "user":
        earlier = (*turn.earlier, turn.prompt)[-EARLIER_TURNS:] if turn.prompt else turn.earlier
        position = turn.position + bool(turn.prompt)
        return Turn(
            prompt=node.message.text, earlier=earlier, position=position, time=node.time, record=key
        )
    if node.message.role == "assistant":
        branch = Turn(model=node.model, record=key, position=turn.position).filled_from(turn)
        return answer(branch, node.message)
    return turn
