"""The stop reasons and filter codes by which providers signal a block, on the wire and in logs."""

from collections.abc import Iterable
from typing import Literal

from refusalgate.records import ProviderBlock

# Spelled in lower case with underscores, which covers Gemini's and Vercel's spellings as well.
_BLOCKS: dict[str, Literal["model", "moderation"]] = {
    "refusal": "model",
    **dict.fromkeys(
        (
            *("content_filter", "content_filtered", "guardrail_intervened", "safety", "blocklist"),
            *("prohibited_content", "spii", "recitation", "image_safety"),
        ),
        "moderation",
    ),
}
_ORDINARY = {
    *("stop", "length", "tool_calls", "function_call", "max_output_tokens", "end_turn"),
    *("max_tokens", "stop_sequence", "tool_use", "pause_turn", "model_context_window_exceeded"),
    *("language", "other", "error"),
}
_FILTER_CODES = {"content_filter", "responsibleaipolicyviolation", "content_policy_violation"}


def block_among(stops: Iterable[tuple[str, str]]) -> ProviderBlock | None:
    for key, value in stops:
        word = _plain(value)
        if key == "code" and word not in _FILTER_CODES:
            continue
        if key == "code" or _is_block_reason(key):
            return ProviderBlock(signal=f"{key}: {value}", by="moderation")
        if word in _BLOCKS:
            signal = key if key == value else f"{key}: {value}"
            return ProviderBlock(signal=signal, by=_BLOCKS[word])
    return None


def unknown_among(stops: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    known = _ORDINARY | _BLOCKS.keys()
    reasons = (value for key, value in stops if key != "code" and not _is_block_reason(key))
    return tuple(dict.fromkeys(reason[:80] for reason in reasons if _plain(reason) not in known))


def _is_block_reason(key: str) -> bool:
    return key.lower().startswith("block")


def _plain(value: str) -> str:
    return value.lower().replace("-", "_")
