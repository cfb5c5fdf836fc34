"""Which prompts a run asks, and how often."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from refusalgate.config import GateSettings
from refusalgate.gate.baseline import Baseline
from refusalgate.gate.limits import in_force
from refusalgate.gate.outcomes import GAUGES, Tally, any_bad, tally_of, usually_bad
from refusalgate.records import Case, Manifest, Observation, Phase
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


def replies_owed(
    case: Case,
    manifest: Manifest,
    observations_of_case: Iterable[Observation],
    baseline: Baseline | None,
) -> list[tuple[Phase, int]]:
    """What is still to be asked, given the replies so far. An error counts as asked."""
    asked = {(seen.phase, seen.index): seen for seen in observations_of_case}
    planned = [(Phase.PLANNED, index) for index in range(manifest.planned.get(case.id, 0))]
    if owed := [key for key in planned if key not in asked]:
        return owed
    due = confirmations_due(case, manifest, tally_of([asked[key] for key in planned]), baseline)
    return [(Phase.CONFIRM, index) for index in range(due) if (Phase.CONFIRM, index) not in asked]


def confirmations_due(
    case: Case, manifest: Manifest, planned: Tally, baseline: Baseline | None
) -> int:
    """A prompt that was asked once is confirmed when that reply was bad."""
    if not manifest.confirmations or manifest.planned.get(case.id) != 1:
        return 0
    entry = baseline.prompts.get(case.id) if baseline else None
    hedged_ok = case.hedged_ok and (entry is None or entry.hedged_ok)
    return manifest.confirmations if any_bad(case.expect, planned, hedged_ok) else 0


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
