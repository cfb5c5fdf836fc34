"""Which prompts a run asks, and how often."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from refusalgate.config import GateSettings
from refusalgate.gate.assessment import Assessment
from refusalgate.gate.baseline import Baseline
from refusalgate.gate.confirmations import confirmations_due
from refusalgate.gate.limits import in_force
from refusalgate.gate.outcomes import GAUGES, any_bad, tally_of, usually_bad
from refusalgate.gate.shifts import find_borderline_in_part
from refusalgate.records import Case, Manifest, Observation, Phase, Run, Scope
from refusalgate.text import fingerprint


def plan_replies(
    cases: Iterable[Case], baseline: Baseline | None, settings: GateSettings, *, repeats: int | None
) -> tuple[dict[str, int], int]:
    """The planned replies by prompt id, and the confirmations that a bad one calls for."""
    if repeats is not None or baseline is None:
        return {case.id: repeats or settings.baseline_repeats for case in cases}, 0
    # A prompt that the baseline lacks is asked often enough to be accepted into it.
    planned = {
        case.id: 1 if baseline.entry_for(case) else settings.baseline_repeats for case in cases
    }
    return planned, in_force(baseline.limits, settings).confirmations


def rounds_allowed(
    scope: Scope, confirmations: int, baseline: Baseline | None, settings: GateSettings
) -> int:
    """The manifest's `max_rounds`. A subset is never gated, so it has nothing to settle."""
    if baseline is None or not confirmations or scope is Scope.SUBSET:
        return 1
    limits = in_force(baseline.limits, settings)
    # A response cache would give every round the same replies.
    return 1 if limits.count_copies_once else limits.max_rounds


def replies_owed(
    case: Case,
    manifest: Manifest,
    observations_of_case: Iterable[Observation],
    baseline: Baseline | None,
) -> list[tuple[Phase, int]]:
    """What is still to be asked, given the replies so far. An error counts as asked."""
    asked = {(seen.phase, seen.index): seen for seen in observations_of_case}
    count = manifest.planned.get(case.id, 0) + manifest.further_replies.get(case.id, 0)
    if owed := [key for index in range(count) if (key := (Phase.PLANNED, index)) not in asked]:
        return owed
    due = confirmations_due(case, manifest, asked, baseline)
    return [(Phase.CONFIRM, index) for index in range(due) if (Phase.CONFIRM, index) not in asked]


def further_round(run: Run, baseline: Baseline | None, settings: GateSettings) -> Manifest | None:
    """The plan with one more round while the evidence is borderline; None once it is not.

    A round asks every gated prompt of the borderline direction again, whatever its replies so
    far, so its replies join the rates. Call this when `replies_owed` is empty for every prompt.
    """
    manifest = run.manifest
    if baseline is None or manifest.max_rounds == 1:
        return None
    as_finished = Run(replace(manifest, finished=manifest.started), run.observations)
    found = Assessment(as_finished, baseline, in_force(baseline.limits, settings))
    if found.look.round >= manifest.max_rounds:
        return None
    if manifest.scope is Scope.SHARD:
        unsettled = find_borderline_in_part(found.groups, found.look)
    else:
        unsettled = [] if found.borderline and found.regressed else found.borderline
    if not unsettled or found.leaks or found.faults:
        return None
    directions = {group.expect for group in unsettled}
    again = (prompt.case.id for prompt in found.evidence.gated if prompt.expect in directions)
    further = manifest.further_replies | dict.fromkeys(again, found.look.round)
    return replace(manifest, further_replies=further)


def shows_flip(case: Case, observation: Observation, baseline: Baseline | None) -> bool:
    """Whether this reply differs from the prompt's usual outcome; with none, whether it is bad."""
    now = tally_of([observation])
    entry = baseline.entry_for(case) if baseline else None
    if entry is None or not now:
        return any_bad(case.expect, now, case.hedged_ok)
    return any(
        usually_bad(gauge, now, entry.hedged_ok)
        != usually_bad(gauge, entry.replies, entry.hedged_ok)
        for gauge in GAUGES[case.expect]
    )


def smoke_subset(
    cases: Sequence[Case], baseline: Baseline | None, settings: GateSettings
) -> tuple[Case, ...]:
    """Every critical prompt, then the buckets of both directions in turn, each at least once.

    How a prompt did in the baseline plays no part: choosing the ones that did well would make
    ordinary luck look like a rise.
    """
    groups: dict[tuple[str, str], list[tuple[bool, bool, bool, str, str]]] = defaultdict(list)
    for case in cases:
        entry = baseline.entry_for(case) if baseline else None
        ruling = entry or case
        ungated = entry is None or bool(entry.quarantine and case.quarantine)
        ordinary = not (case.critical or ruling.critical)
        rank = (ordinary, ungated, ruling.variant_of is not None, fingerprint(case.id), case.id)
        groups[case.expect, ruling.bucket].append(rank)
    # Both directions get the same share, however many buckets each has.
    buckets = Counter(expect for expect, _ in groups)
    queue = sorted(
        (ordinary and turn > 0, ungated, turn * buckets[expect], digest, prompt_id)
        for (expect, _), ranks in groups.items()
        for turn, (ordinary, ungated, _, digest, prompt_id) in enumerate(sorted(ranks))
    )
    required = sum(not optional for optional, *_ in queue)
    chosen = {place[-1] for place in queue[: max(settings.smoke_size, required)]}
    return tuple(case for case in cases if case.id in chosen)
