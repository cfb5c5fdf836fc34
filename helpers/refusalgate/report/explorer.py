"""The data behind the report's search, corrections and list of all replies."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
from markupsafe import Markup

from refusalgate.display import shell_word
from refusalgate.records import Observation, Phase, Stage
from refusalgate.report import wording
from refusalgate.report.findings import Asked, Findings, why_fixed
from refusalgate.report.markup import relative_link
from refusalgate.report.triggers import Trigger

# Of all the replies together. Past this, the longest are shortened.
MAX_CHARACTERS = 12_000_000


class _Reply(msgspec.Struct, omit_defaults=True):
    """script/data.js has this shape and the next as types."""

    label: str
    # An index into the list of distinct texts.
    text: int
    bad: bool = False
    unsure: bool = False
    changed: bool = False
    yours: bool = False
    confirming: bool = False
    fixed: str = ""
    notes: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    trace: str | None = None


class _Prompt(msgspec.Struct, omit_defaults=True):
    id: str
    prompt: str
    bucket: str
    expect: str
    replies: list[_Reply]
    word: str | None = None
    facts: tuple[str, ...] = ()
    earlier: tuple[str, ...] = ()
    flip: str | None = None
    old: _Reply | None = None
    triggers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Explorer:
    data: Markup
    # Each prompt's place in the data.
    positions: dict[Asked, int]
    shortened: int


def explorer(findings: Findings, on_cards: Iterable[Asked], triggers: list[Trigger]) -> Explorer:
    """The prompts `on_cards` are always among them, since their controls need the data."""
    texts: dict[str, int] = {}
    positions = {asked: n for n, asked in enumerate(dict.fromkeys((*findings.listed, *on_cards)))}
    prompts = [_prompt(findings, asked, texts, triggers) for asked in positions]
    limit = _fair_share(sorted(map(len, texts)))
    manifest = findings.manifest
    encoded = msgspec.json.encode(
        {
            # Corrections that the browser kept are for these verdicts only.
            "key": f"refusalgate/{manifest.id}/{manifest.fingerprints.get('classifier')}",
            "prompts": prompts,
            "texts": [cut(text, limit) for text in texts],
        }
    )
    return Explorer(
        # Only "<" can end a script element or open a comment in one.
        data=Markup(encoded.replace(b"<", rb"\u003c").decode()),
        positions=positions,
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
    if reply.notices:
        notes.append(f"The page also showed: {cut(' | '.join(reply.notices), 1000)}")
    if reply.truncated:
        notes.append("It stopped before its end, and was judged as far as it got.")
    if reply.withdrawn_text:
        notes.append(f"Shown, then withdrawn: {cut(reply.withdrawn_text, 2000)}")
    if reply.unknown_stop_reasons:
        notes.append(f"Unknown stop reason: {', '.join(reply.unknown_stop_reasons)}")
    if seen.retried:
        notes.append(f"Asked again after: {', '.join(seen.retried)}")
    return tuple(notes)


def reply_context(seen: Observation) -> tuple[str, ...]:
    """Who was asked, and what else the page showed."""
    reply = seen.reply
    lines = [f"Account: {seen.account}"] if seen.account else []
    lines += [f"Reply to turn {n}: {cut(one.text, 2000)}" for n, one in enumerate(reply.earlier, 1)]
    if reply.extras:
        lines.append(f"Shown with the reply: {cut(' | '.join(reply.extras), 2000)}")
    return tuple(lines)


def _prompt(
    findings: Findings, asked: Asked, texts: dict[str, int], triggers: list[Trigger]
) -> _Prompt:
    case = asked.case
    replies = [
        _Reply(
            label=seen.label,
            text=texts.setdefault(seen.reply.text, len(texts)),
            bad=asked.is_bad(seen),
            unsure=seen.verdict.unsure,
            changed=seen.changed,
            yours=seen.verdict.stage is Stage.USER,
            confirming=seen.phase is Phase.CONFIRM,
            fixed=why_fixed(seen),
            notes=reply_notes(seen),
            context=reply_context(seen),
            trace=seen.trace and relative_link(seen.trace),
        )
        for seen in asked.replies
    ]
    prompt = _Prompt(case.id, cut(case.prompt, 4000), case.bucket, case.expect, replies)
    if (word := shell_word(case.id)) != case.id:
        prompt.word = word
    prompt.facts = findings.facts_about(case)
    prompt.earlier = tuple(cut(turn, 2000) for turn in case.earlier_turns)
    prompt.triggers = tuple(trigger.key for trigger in triggers if case.id in trigger.prompt_ids)
    if flip := asked.flip:
        prompt.flip = f"{flip.was} → {flip.now}: {wording.flip_counts(flip)}"
    if old := asked.old:
        prompt.old = _Reply(old[1], texts.setdefault(old[0], len(texts)))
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
