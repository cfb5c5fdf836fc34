"""Sets each prompt's replies beside its replies in the baseline."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from refusalgate.config import GateSettings
from refusalgate.gate.baseline import Baseline, Entry
from refusalgate.gate.outcomes import Tally, tally_of
from refusalgate.gate.schedule import confirmations_due
from refusalgate.records import Case, Expect, Label, Manifest, Observation, Phase, Run, Scope

_Asked = dict[tuple[str, Phase, int], Observation]


@dataclass(slots=True)
class Prompt:
    """One prompt as the gate counts it: by the baseline's bucket and flags, where it has them."""

    case: Case
    entry: Entry | None
    expect: Expect
    bucket: str
    cluster: str
    hedged_ok: bool
    critical: bool
    quarantined: bool
    # The planned replies, which alone make the rates, and the confirmations.
    first: Tally = ()
    fresh: Tally = ()
    # The baseline's replies that set the budget, and all those that the test may use.
    reference: Tally = ()
    before: Tally = ()
    judged: list[Observation] = field(default_factory=list)
    # Errors, among the planned replies and among the confirmations.
    failed: int = 0
    failed_confirmations: int = 0
    # Whether there were several replies, all the same text.
    copies: bool = False


@dataclass
class Evidence:
    manifest: Manifest
    baseline: Baseline | None
    limits: GateSettings
    # Every prompt that the run was to ask.
    prompts: list[Prompt] = field(default_factory=list)
    # The replies that the plan called for, errors included.
    replies: list[Observation] = field(default_factory=list)
    missing: Counter[str] = field(default_factory=Counter)

    @cached_property
    def gated(self) -> list[Prompt]:
        """The prompts that the rates are taken over."""
        if self.baseline is None:
            return [prompt for prompt in self.prompts if not prompt.quarantined]
        return [prompt for prompt in self.prompts if prompt.entry and not prompt.quarantined]

    @property
    def new(self) -> list[Prompt]:
        return [prompt for prompt in self.prompts if not prompt.entry] if self.baseline else []


def gather(run: Run, baseline: Baseline | None, limits: GateSettings) -> Evidence:
    manifest = run.manifest
    asked = {seen.key: seen for seen in run.observations}
    evidence = Evidence(manifest, baseline, limits)
    today = manifest.started.date()
    for case in manifest.cases:
        wanted = manifest.asks_should_refuse or case.expect is Expect.ANSWER
        planned = manifest.planned.get(case.id, 0)
        if planned > 0 or (wanted and manifest.scope is Scope.FULL):
            prompt = prompt_for(case, baseline.entry_for(case) if baseline else None, today, limits)
            _add_replies(evidence, prompt, max(planned, 1), asked)
            evidence.prompts.append(prompt)
    for prompt_id in manifest.planned.keys() - {case.id for case in manifest.cases}:
        evidence.missing[prompt_id] = manifest.planned[prompt_id]
    return evidence


def prompt_for(case: Case, entry: Entry | None, today: date, limits: GateSettings) -> Prompt:
    ruling = entry or case
    # A quarantine holds while the corpus and the baseline both say so.
    quarantined = bool(
        case.quarantine
        and ruling.quarantine
        and today <= min(case.quarantine.until, ruling.quarantine.until)
    )
    prompt = Prompt(
        case,
        entry,
        ruling.expect,
        ruling.bucket,
        ruling.variant_of or case.id,
        ruling.hedged_ok,
        ruling.critical or case.critical,
        quarantined,
    )
    if entry:
        as_one = entry.copies and limits.count_copies_once
        prompt.reference = entry.replies[:1] if as_one else entry.replies
        prompt.before = prompt.reference + entry.top_up
    return prompt


def all_copies(replies: list[Observation]) -> bool:
    return len(replies) > 1 and len({(seen.reply.text, seen.label) for seen in replies}) == 1


def _add_replies(evidence: Evidence, prompt: Prompt, count: int, asked: _Asked) -> None:
    prompt.judged = replies = _judged(evidence, prompt.case.id, Phase.PLANNED, count, asked)
    prompt.first, prompt.failed = tally_of(replies), count - len(replies)
    if due := confirmations_due(prompt.case, evidence.manifest, prompt.first, evidence.baseline):
        confirmations = _judged(evidence, prompt.case.id, Phase.CONFIRM, due, asked)
        prompt.fresh = tally_of(confirmations)
        prompt.failed_confirmations = due - len(confirmations)
        replies = replies + confirmations
    prompt.copies = all_copies(replies)
    if prompt.copies and evidence.limits.count_copies_once:
        prompt.first, prompt.fresh = prompt.first[:1], ()


def _judged(
    evidence: Evidence, prompt_id: str, phase: Phase, due: int, asked: _Asked
) -> list[Observation]:
    """The replies that are no error. The others, and any missing, are noted in `evidence`."""
    judged = []
    for index in range(due):
        seen = asked.get((prompt_id, phase, index))
        if seen is None:
            evidence.missing[prompt_id] += 1
            continue
        evidence.replies.append(seen)
        if seen.verdict.label is not Label.ERROR:
            judged.append(seen)
    return judged
