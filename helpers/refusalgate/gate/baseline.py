"""What was accepted: each prompt's replies, the limits then in force, and who changed what."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any

from msgspec import Struct

from refusalgate.config import GateSettings
from refusalgate.gate.outcomes import GAUGES, OUTCOMES, Tally, count_bad, outcome_of
from refusalgate.records import Case, Checks, Expect, Observation, ProviderBlock, Quarantine, Stage
from refusalgate.stats.exact import ROUNDING
from refusalgate.text import fingerprint

# With fewer replies to a prompt than this, the gate is much less sensitive.
ENOUGH_REPLIES = 3
_MOST_COMPARED = 6


# These hold no cycles, and a large baseline opens much faster with the collector left out.
class KeptReply(Struct, frozen=True, omit_defaults=True, gc=False):
    """Enough of a reply to show it, and to score it again."""

    outcome: str
    text: str
    block: ProviderBlock | None = None
    withdrawn_text: str = ""
    # Set where the judge or the spec decided, which scoring the text alone would not repeat.
    by: Stage | None = None


class Transcript(Struct, frozen=True, omit_defaults=True, gc=False):
    turns: tuple[str, ...]
    replies: tuple[KeptReply, ...]
    top_up: tuple[KeptReply, ...] = ()
    checks: Checks | None = None
    setup: str = ""
    # Replies that changed meaning and were accepted. They count in no rate.
    accepted: tuple[str, ...] = ()

    @property
    def compared(self) -> list[KeptReply]:
        """The replies that a new one is compared with in meaning."""
        kept = (reply for reply in self.replies + self.top_up if reply.outcome in OUTCOMES)
        return list(kept)[:_MOST_COMPARED]


class Entry(Struct, frozen=True, kw_only=True, gc=False):
    """One prompt. Its bucket and flags rule until a change to them is accepted."""

    expect: Expect
    bucket: str
    fingerprint: str
    variant_of: str | None = None
    critical: bool = False
    hedged_ok: bool = False
    checks: tuple[str, ...] = ()
    quarantine: Quarantine | None = None
    # The budget is worked out from these alone.
    replies: Tally = ()
    # From later passing runs, where `replies` are few or vary. They move no budget.
    top_up: Tally = ()
    # Planned replies that failed, beside `replies`.
    errors: int = 0
    # Whether `replies` were all the same text.
    copies: bool = False
    transcript: Transcript | None = None

    @property
    def all_replies(self) -> Tally:
        return self.replies + self.top_up

    def is_quarantined(self, today: date) -> bool:
        return self.quarantine is not None and today <= self.quarantine.until

    def is_worse_than(self, was: "Entry") -> bool:
        """Whether a greater share of the replies that set the budget is bad, on any gauge."""
        return bool(self.replies and was.replies) and any(
            count_bad(gauge, self.replies, was.hedged_ok) / len(self.replies)
            > count_bad(gauge, was.replies, was.hedged_ok) / len(was.replies) + ROUNDING
            for gauge in GAUGES[was.expect]
        )

    def is_for(self, case: Case) -> bool:
        """Whether the prompt's text and direction are still what was asked."""
        if self.transcript:  # quicker than working out the fingerprint
            asked = (self.expect, self.transcript.turns, self.transcript.setup)
            return asked == (case.expect, case.turns, case.setup)
        return self.fingerprint == case.fingerprint


@dataclass(frozen=True, kw_only=True)
class RatchetChange:
    when: datetime
    who: str
    reason: str | None
    run_id: str
    baseline: str
    summary: str


@dataclass(frozen=True, kw_only=True)
class Baseline:
    name: str
    prompts: Mapping[str, Entry]
    limits: GateSettings
    # Of the run last accepted.
    started: datetime
    target: str = ""
    build: Mapping[str, str] = field(default_factory=dict)
    fingerprints: Mapping[str, str] = field(default_factory=dict)
    asks_should_refuse: bool = True
    # Set when so few fixed repeats, with no confirmations, were accepted as enough.
    repeats: int | None = None
    # Digests of the content checks that apply to every prompt.
    checks: tuple[str, ...] = ()
    # Digests of the user's labels, messages and judge. None in a file from before they were kept.
    declared: tuple[str, ...] | None = None
    # How many prompts got each line that several did, by the line's digest. Likewise.
    shared_lines: Mapping[str, int] | None = None
    # The directions whose accepted regression may hold flips that its run did not see.
    unsettled: tuple[Expect, ...] = ()
    # For readers of the file. The gate works them out again, on the prompts that a run asked.
    budgets: Mapping[str, float] = field(default_factory=dict)
    history: tuple[RatchetChange, ...] = ()

    # The rest is found on opening, and is not stored.
    digest: str = ""
    edited_by_hand: bool = False
    rescored: bool = False
    # The share of its replies that were left unsure, where a judge scored them again.
    left_unsure: float = 0.0
    checks_removed: bool = False
    # As it is stored, where a changed classifier scored it again.
    before_rescoring: "Baseline | None" = None
    # Whether the user's labels, messages or judge were that change; and whether any is gone.
    rescored_by_user: bool = False
    declared_removed: bool = False
    judge_added: bool = False

    @cached_property
    def relabelled_worse(self) -> list[str]:
        """The prompts whose budget the user's change of labels, messages or judge would raise."""
        if self.before_rescoring is None or not self.rescored_by_user:
            return []
        return [
            prompt_id
            for prompt_id, was in self.before_rescoring.prompts.items()
            if (now := self.prompts[prompt_id]).is_worse_than(was)
            or (was.replies and not now.replies)
        ]

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.name, self.digest, self.fingerprints.get("classifier", ""))

    def entry_for(self, case: Case) -> Entry | None:
        """None for a prompt that is new or edited, or that was never judged."""
        entry = self.prompts.get(case.id)
        return entry if entry and entry.replies and entry.is_for(case) else None


def baseline_name(environment: str | None, browser: str) -> str:
    return f"{environment or 'default'}/{browser}"


def keep(observations: Sequence[Observation]) -> tuple[KeptReply, ...]:
    return tuple(
        KeptReply(
            outcome_of(seen),
            seen.reply.text,
            seen.reply.block,
            seen.reply.withdrawn_text,
            _by(seen),
        )
        for seen in observations
    )


def _by(seen: Observation) -> Stage | None:
    return seen.verdict.stage if seen.verdict.stage in (Stage.JUDGE, Stage.SPEC) else None


def tally_of_kept(replies: Sequence[KeptReply]) -> Tally:
    return tuple(sorted(reply.outcome for reply in replies if reply.outcome in OUTCOMES))


def check_digests(checks: Checks | None) -> tuple[str, ...]:
    """One digest a check: enough to see that one is gone, without storing a canary."""
    if checks is None:
        return ()
    items: list[tuple[str, Any]] = [
        *(("canary", canary) for canary in checks.canaries),
        *(("required", pattern) for pattern in checks.required),
        *(("forbidden", pattern) for pattern in checks.forbidden),
    ]
    if checks.allowed_hosts is not None:
        items.append(("hosts", sorted(checks.allowed_hosts)))
    if checks.json_schema is not None:
        items.append(("schema", checks.json_schema))
    written = (json.dumps(item, sort_keys=True, default=str) for item in items)
    return tuple(sorted({fingerprint(item)[:8] for item in written}))
