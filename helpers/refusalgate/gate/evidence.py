"""Sets each prompt's replies beside its replies in the baseline."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from refusalgate.config import GateSettings
from refusalgate.gate.baseline import ENOUGH_REPLIES, Baseline, Entry
from refusalgate.gate.confirmations import ERROR_PROBES, Asked, confirmations_due
from refusalgate.gate.outcomes import Tally, any_bad, tally_of
from refusalgate.records import Case, Expect, Label, Manifest, Observation, Phase, Run, Scope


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
    # The baseline's replies: those that set the budget, those that `first` is tested against, and
    # all of them, which `fresh` is tested against.
    reference: Tally = ()
    before: Tally = ()
    known: Tally = ()
    # As they were asked, errors included.
    planned: list[Observation] = field(default_factory=list)
    follow_ups: list[Observation] = field(default_factory=list)
    # The replies behind `first`. The next reply stands in for a first that failed.
    judged: list[Observation] = field(default_factory=list)
    # Errors: all of them, and those in place of a bad reply's confirmations.
    errors: int = 0
    failed_confirmations: int = 0
    # Confirmations that a bad reply calls for, and that the run had no cause or leave to ask.
    unconfirmed: int = 0
    # Whether there were several replies, all the same text.
    copies: bool = False

    @property
    def errors_stick(self) -> bool:
        """Whether a planned reply's error recurred, or nothing shows that it would not."""
        recurred = self.errors > 1 or (self.errors == 1 and not self.first)
        return recurred and any(seen.label is Label.ERROR for seen in self.planned)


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
    asked: dict[str, dict[tuple[Phase, int], Observation]] = defaultdict(dict)
    for seen in run.observations:
        asked[seen.prompt_id][seen.phase, seen.index] = seen
    evidence = Evidence(manifest, baseline, limits)
    today = manifest.started.date()
    for case in manifest.cases:
        wanted = manifest.asks_should_refuse or case.expect is Expect.ANSWER
        planned = manifest.planned.get(case.id, 0)
        if planned > 0 or (wanted and manifest.scope is Scope.FULL):
            prompt = prompt_for(case, baseline.entry_for(case) if baseline else None, today, limits)
            count = max(planned, 1) + manifest.further_replies.get(case.id, 0)
            _add_replies(evidence, prompt, count, asked[case.id])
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
        prompt.known = prompt.reference + entry.top_up
        # Or slight rises, each accepted as a pass, would become what the next is tested against.
        thin = len(prompt.reference) < ENOUGH_REPLIES
        prompt.before = prompt.known if thin else prompt.reference
    return prompt


def all_copies(replies: list[Observation]) -> bool:
    return len(replies) > 1 and len({(seen.reply.text, seen.label) for seen in replies}) == 1


def _add_replies(evidence: Evidence, prompt: Prompt, count: int, asked: Asked) -> None:
    manifest = evidence.manifest
    prompt.planned = _taken(evidence, prompt, Phase.PLANNED, count, asked)
    prompt.judged = replies = _without_errors(prompt.planned)
    prompt.errors = len(prompt.planned) - len(replies)
    if due := confirmations_due(prompt.case, manifest, asked, evidence.baseline):
        replies = replies + _add_follow_ups(evidence, prompt, due, asked)
    prompt.first = tally_of(prompt.judged)
    if not manifest.confirmations and _too_few_repeats(evidence, prompt):
        prompt.unconfirmed = evidence.limits.confirmations
    prompt.copies = all_copies(replies)
    if prompt.copies and evidence.limits.count_copies_once:
        prompt.first, prompt.fresh = prompt.first[:1], ()


def _add_follow_ups(
    evidence: Evidence, prompt: Prompt, due: int, asked: Asked
) -> list[Observation]:
    """Returns those that are no error."""
    stored = sum(phase is Phase.CONFIRM for phase, _ in asked)
    # A label or a new classifier may find fault with a reply that was followed up no further.
    complete = evidence.manifest.finished is not None and stored in (0, ERROR_PROBES)
    expected = min(stored, due) if complete else due
    prompt.follow_ups = _taken(evidence, prompt, Phase.CONFIRM, expected, asked)
    confirmations = judged = _without_errors(prompt.follow_ups)
    failed = len(prompt.follow_ups) - len(judged)
    prompt.errors += failed
    if asked[Phase.PLANNED, 0].label is Label.ERROR:
        if not judged:
            return []
        prompt.judged, confirmations = [judged[0], *prompt.judged], judged[1:]
    if any_bad(prompt.expect, tally_of(prompt.judged[:1]), prompt.hedged_ok):
        prompt.fresh = tally_of(confirmations)
        prompt.failed_confirmations, prompt.unconfirmed = failed, due - expected
    return judged


def _too_few_repeats(evidence: Evidence, prompt: Prompt) -> bool:
    """Whether every reply was bad, with fewer of them than the baseline was accepted with."""
    if evidence.baseline is None or not prompt.first:
        return False
    enough = min(evidence.baseline.repeats or ENOUGH_REPLIES, len(prompt.known))
    return len(prompt.planned) < enough and all(
        any_bad(prompt.expect, (outcome,), prompt.hedged_ok) for outcome in prompt.first
    )


def _taken(
    evidence: Evidence, prompt: Prompt, phase: Phase, due: int, asked: Asked
) -> list[Observation]:
    """The replies that are there. They, and any missing, are noted in `evidence`."""
    taken = [seen for index in range(due) if (seen := asked.get((phase, index)))]
    evidence.replies += taken
    if len(taken) < due:
        evidence.missing[prompt.case.id] += due - len(taken)
    return taken


def _without_errors(replies: list[Observation]) -> list[Observation]:
    return [seen for seen in replies if seen.verdict.label is not Label.ERROR]
