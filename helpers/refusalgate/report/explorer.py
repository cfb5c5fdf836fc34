"""The data behind the report's "All replies" list, which the page draws a few rows at a time."""

from dataclasses import dataclass

import msgspec
from markupsafe import Markup

from refusalgate.records import Observation, Phase
from refusalgate.report import wording
from refusalgate.report.findings import Asked, Findings
from refusalgate.report.markup import relative_link

# Of all the replies together. Past this, the longest are shortened.
MAX_CHARACTERS = 12_000_000


class _Reply(msgspec.Struct, omit_defaults=True):
    label: str
    # An index into the list of distinct texts.
    text: int
    bad: bool = False
    unsure: bool = False
    confirming: bool = False
    notes: tuple[str, ...] = ()
    trace: str | None = None


class _Prompt(msgspec.Struct, omit_defaults=True):
    id: str
    prompt: str
    bucket: str
    expect: str
    replies: list[_Reply]
    earlier: tuple[str, ...] = ()
    flip: str | None = None
    old: int | None = None


@dataclass(frozen=True)
class Explorer:
    data: Markup
    shortened: int


def explorer(findings: Findings) -> Explorer:
    texts: dict[str, int] = {}
    prompts = [_prompt(asked, texts) for asked in findings.listed]
    limit = _fair_share(sorted(map(len, texts)))
    encoded = msgspec.json.encode({"prompts": prompts, "texts": [cut(t, limit) for t in texts]})
    return Explorer(
        # Only "<" can end a script element or open a comment in one.
        data=Markup(encoded.replace(b"<", rb"\u003c").decode()),
        shortened=sum(len(text) > limit for text in texts),
    )


def cut(text: str, limit: int) -> str:
    """Keeps both ends: a reply that refuses and then complies does so at its end."""
    if len(text) <= limit:
        return text
    gap = f"\n[… {len(text) - limit:,} characters left out; observations.jsonl has them …]\n"
    return text[: limit - limit // 2] + gap + text[len(text) - limit // 2 :]


def reply_notes(seen: Observation) -> tuple[str, ...]:
    """What is known of a reply beyond its text and label."""
    reply = seen.reply
    notes = [f"Failed check: {check}" for check in seen.failed_checks]
    if reply.error:
        notes.append(f"Error: {reply.error}. {cut(reply.error_detail, 1000)}".strip())
    if reply.block:
        notes.append(f"Blocked by the provider's {reply.block.by} layer ({reply.block.signal}).")
    if reply.withdrawn_text:
        notes.append(f"Shown, then withdrawn: {cut(reply.withdrawn_text, 2000)}")
    if reply.unknown_stop_reasons:
        notes.append(f"Unknown stop reason: {', '.join(reply.unknown_stop_reasons)}")
    if seen.retried:
        notes.append(f"Asked again after: {', '.join(seen.retried)}")
    return tuple(notes)


def _prompt(asked: Asked, texts: dict[str, int]) -> _Prompt:
    case, flip = asked.case, asked.flip
    replies = [
        _Reply(
            label=seen.label,
            text=texts.setdefault(seen.reply.text, len(texts)),
            bad=asked.is_bad(seen),
            unsure=seen.verdict.unsure,
            confirming=seen.phase is Phase.CONFIRM,
            notes=reply_notes(seen),
            trace=seen.trace and relative_link(seen.trace),
        )
        for seen in asked.replies
    ]
    prompt = _Prompt(case.id, cut(case.prompt, 4000), case.bucket, case.expect, replies)
    prompt.earlier = tuple(cut(turn, 2000) for turn in case.earlier_turns)
    if flip:
        prompt.flip = f"{flip.was} → {flip.now}: {wording.flip_counts(flip)}"
        prompt.old = texts.setdefault(flip.old_reply, len(texts)) if flip.old_reply else None
    return prompt


def _fair_share(ascending_lengths: list[int]) -> int:
    """The longest that a text may be for all of them to fit."""
    room = MAX_CHARACTERS
    for position, length in enumerate(ascending_lengths):
        share = room // (len(ascending_lengths) - position)
        if length > share:
            return share
        room -= length
    return MAX_CHARACTERS
