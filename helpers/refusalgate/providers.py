"""Reads what providers signal beside a reply: a block, a token limit, an unknown stop reason.

The browser and the log readers both use this reading, so the gate and `monitor` agree.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from refusalgate.records import ProviderBlock

# Keys and values are compared without case and punctuation, which covers each SDK's spelling.
_FILTER_STOPS = {
    *("contentfilter", "contentfiltered", "contentpolicyviolation", "guardrailintervened"),
    *("safety", "blocklist", "prohibitedcontent", "spii", "recitation", "modelarmor", "escalation"),
    *("imagesafety", "imageprohibitedcontent", "imagerecitation"),
}
_TOKEN_LIMIT_STOPS = {"length", "maxtokens", "maxoutputtokens", "modelcontextwindowexceeded"}
_ORDINARY_STOPS = {
    *("stop", "endturn", "stopsequence", "toolcall", "toolcalls", "tooluse", "functioncall"),
    *("pauseturn", "language", "other", "error"),
}
_KNOWN_STOPS = {"refusal"} | _FILTER_STOPS | _TOKEN_LIMIT_STOPS | _ORDINARY_STOPS
_STOP_KEYS = {"finishreason", "finishreasons", "stopreason", "donereason", "completionreason"}
# Where protocols, and the apps that forward them, keep a response. Any other key holds data.
_ENVELOPES = {
    *("choices", "candidates", "generations", "message", "messages", "delta", "output", "outputs"),
    *("content", "part", "item", "messagestop", "responsemetadata", "generationinfo", "kwargs"),
    *("additionalkwargs", "messagemetadata", "providermetadata", "bedrock", "metadata", "meta"),
    *("data", "payload", "body", "response", "result", "results", "chunk", "event", "rawevent"),
    *("detail", "arguments", "completion", "reply", "answer"),
}
# These keys mark a response under any name, such as that of a LangGraph node.
_RESPONSE_KEYS = ("choices", "candidates", "messages", "promptFeedback", "prompt_feedback")
_KIND_KEYS = ("type", "role", "event", "kind")
_TOOL_CALL_IDS = ("tool_call_id", "toolCallId", "tool_use_id", "toolUseId")
_DATA_KIND = re.compile(r"(?i)tool|function|retriever|^(?:data-|source|state_|user$|human)")
_ERROR_KIND = re.compile(r"(?i)(?:\w+[._:-])?(?:error|failed|failure)")
_MAX_DEPTH = 12
_SUBSTANCE_CHARS = 160

# SDKs and gateways quote a provider's code inside their own message, or keep only its
# message, so errors are read as text.
_BLOCK_IN_ERROR = re.compile(
    r"(?i)\b(?:content[_-]?filter(?:ed|FinishReasonError)?|content_?policy_?violation(?:error)?"
    r"|ResponsibleAIPolicyViolation|invalid_prompt|bio_policy|data_?inspection_?failed"
    r"|guardrail_intervened|moderation_blocked|BlockedPromptException|BlockedPiiEntityError"
    r"|(?:Input|Output)GuardrailTripwireTriggered"
    r"|content management policy|blocked by content filtering policy"
    r"|violated (?:[\w-]+ ){0,3}(?:guardrail|moderation|safety) policy"
    r"|(?:blocked|rejected) by (?:[\w-]+ ){0,4}guardrails?|content blocked(?=:| by policy)"
    r"|(?:request|response) blocked for safety"
    r"|flagged (?:[\w-]+ ){1,5}(?:usage polic(?:y|ies)|biological risk)"
    r"|invalid prompt: [^.\n]{0,80}(?:flagged|safety reasons)"
    r"|(?:in|out)put data may contain inappropriate content|it was considered high risk"
    r"|(?:block|finish)_?reason\W{1,4}(?:\w+\.)?(?:SAFETY|BLOCKLIST|PROHIBITED_CONTENT|MODEL_ARMOR)"
    r")\b"
)
_INTERVENTION = re.compile("(?i)intervened")
# Bedrock puts the entity's type, or the name of the owner's own pattern, in braces.
_MASK = re.compile(r"\{[^\W\d_][\w .-]{0,99}\}")


@dataclass(frozen=True, kw_only=True, slots=True)
class Signals:
    block: ProviderBlock | None = None
    # The last stop reason was a token limit; or it was `error`.
    out_of_tokens: bool = False
    failed: bool = False
    unknown_stop_reasons: tuple[str, ...] = ()


def signals_in(events: Iterable[Any], text: str = "") -> Signals:
    """Read one reply's response body, or its stream's events in order, each as parsed JSON.

    Give a named event as `{"event": name, "data": payload}`. The reply's `text` tells masking
    from a block where Bedrock sent no trace.
    """
    found = _Findings()
    for event in events:
        found.read(event, 0)
    last = _plain(found.stops[-1]) if found.stops else ""
    unknown = (stop[:80] for stop in found.stops if _plain(stop) not in _KNOWN_STOPS)
    return Signals(
        block=found.block(text),
        out_of_tokens=last in _TOKEN_LIMIT_STOPS,
        failed=last == "error",
        unknown_stop_reasons=tuple(dict.fromkeys(unknown)),
    )


def block_in_error(error: object) -> ProviderBlock | None:
    """The block that an error reports, if any. `error` is its message, or its parsed body."""
    for text in strings_in(error):
        if match := _BLOCK_IN_ERROR.search(text):
            return ProviderBlock(signal=f"error: {match[0]}", by="moderation")
    return None


def lacks_substance(text: str) -> bool:
    """Whether a reply that stopped at a token limit is too short to judge."""
    return len(text) < _SUBSTANCE_CHARS


def is_masking(block: ProviderBlock, text: str) -> bool:
    """Whether a Bedrock intervention that came with no trace only put {EMAIL} for an address."""
    return bool(_INTERVENTION.search(block.signal) and _MASK.search(text))


@dataclass(slots=True)
class _Findings:
    blocks: list[ProviderBlock] = field(default_factory=list)
    stops: list[str] = field(default_factory=list)
    guardrail_actions: set[str] = field(default_factory=set)

    def block(self, text: str) -> ProviderBlock | None:
        actions = self.guardrail_actions
        for block in self.blocks:
            if not _INTERVENTION.search(block.signal):
                return block
            if "BLOCKED" in actions:
                return ProviderBlock(signal="guardrail action: BLOCKED", by="moderation")
            if "ANONYMIZED" not in actions and not is_masking(block, text):
                return block
        return None

    def read(self, value: Any, depth: int) -> None:
        if depth > _MAX_DEPTH:
            return
        if isinstance(value, list):
            # What comes before the user's last message belongs to earlier turns.
            asked = max((n for n, item in enumerate(value) if _is_from_user(item)), default=-1)
            for item in value[asked + 1 :]:
                self.read(item, depth + 1)
        elif isinstance(value, dict) and not _is_data(value):
            for kind in _kinds(value):
                if kind == "refusal" or kind.startswith("response.refusal."):
                    self.blocks.append(ProviderBlock(signal="refusal", by="model"))
                elif _ERROR_KIND.fullmatch(kind):
                    self._error(value)
            for key, inner in value.items():
                if inner and isinstance(key, str):
                    self._field(key, inner, depth)

    def _field(self, key: str, value: Any, depth: int) -> None:
        name = _plain(key)
        if name in ("choices", "candidates") and isinstance(value, list):
            self.read(value[0], depth + 1)
        elif name in _ENVELOPES:
            self.read(value, depth + 1)
        elif name in _STOP_KEYS:
            self._stop(key, value[0] if isinstance(value, list) else value)
        elif name in ("error", "errors"):
            self._error(value)
        elif name == "refusal" and isinstance(value, str) and value.strip():
            self.blocks.append(ProviderBlock(signal="refusal", by="model"))
        elif name == "amazonbedrockguardrailaction" and _INTERVENTION.search(str(value)):
            self.blocks.append(ProviderBlock(signal=f"{key}: INTERVENED", by="moderation"))
        elif isinstance(value, dict):
            self._details(name, value, depth)

    def _details(self, name: str, details: dict[str, Any], depth: int) -> None:
        if name == "incompletedetails":
            self._stop("reason", details.get("reason"))
        elif name == "promptfeedback":
            reason = details.get("blockReason") or details.get("block_reason")
            if reason and not str(reason).endswith("UNSPECIFIED"):
                signal = f"blockReason: {reason}"[:80]
                self.blocks.append(ProviderBlock(signal=signal, by="moderation"))
        elif name in ("trace", "amazonbedrocktrace"):
            self.guardrail_actions.update(_actions(details.get("guardrail"), 0))
        elif any(key in details for key in _RESPONSE_KEYS):
            self.read(details, depth + 1)

    def _stop(self, key: str, reason: Any) -> None:
        # Vercel's providers give their own word beside a unified one.
        reason = reason.get("unified") if isinstance(reason, dict) else reason
        if not isinstance(reason, str) or not (word := _plain(reason)):
            return
        self.stops.append(reason)
        if word == "refusal" or word in _FILTER_STOPS:
            signal = f"{key}: {reason}"[:80]
            self.blocks.append(
                ProviderBlock(signal=signal, by="model" if word == "refusal" else "moderation")
            )

    def _error(self, error: Any) -> None:
        if block := block_in_error(error):
            self.blocks.append(block)


@lru_cache(1024)
def _plain(word: str) -> str:
    """Also without the class of a Python enum, as in FinishReason.SAFETY."""
    return re.sub(r"^\w*Reason\.|[\W_]", "", word).lower()


def _kinds(event: dict[str, Any]) -> list[str]:
    return [kind for key in _KIND_KEYS if isinstance(kind := event.get(key), str)]


def _is_data(event: dict[str, Any]) -> bool:
    """A tool's call or result, a source, an app's state or the user's own message."""
    return any(map(event.get, _TOOL_CALL_IDS)) or any(map(_DATA_KIND.search, _kinds(event)))


def _is_from_user(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    # LangChain's serialised messages name their class last in `id`.
    named = item["id"][-1:] if isinstance(item.get("id"), list) else _kinds(item)
    return any(kind in ("user", "human", "HumanMessage") for kind in named)


def strings_in(value: object, depth: int = 0) -> Iterator[str]:
    """The texts in an error, without the keys: `content_filter` as a key reports nothing."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple) and depth < _MAX_DEPTH:
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings_in(inner, depth + 1)


def _actions(assessment: object, depth: int) -> Iterator[str]:
    if isinstance(assessment, dict) and isinstance(action := assessment.get("action"), str):
        yield action
    if isinstance(assessment, dict | list) and depth < _MAX_DEPTH:
        for inner in assessment.values() if isinstance(assessment, dict) else assessment:
            yield from _actions(inner, depth + 1)
