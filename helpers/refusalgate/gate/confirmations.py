"""How many further replies a prompt is owed, once its first is bad or an error."""

from collections.abc import Mapping

from refusalgate.gate.baseline import Baseline
from refusalgate.gate.outcomes import any_bad, tally_of
from refusalgate.records import Case, Label, Manifest, Observation, Phase

# One prompt's replies so far, by phase and index.
Asked = Mapping[tuple[Phase, int], Observation]
# Replies that follow an error, to tell one that struck at random from one that sticks.
ERROR_PROBES = 2


def confirmations_due(
    case: Case, manifest: Manifest, asked: Asked, baseline: Baseline | None
) -> int:
    """A prompt asked once is confirmed when that reply was bad or changed, or its error recurs."""
    first = asked.get((Phase.PLANNED, 0))
    if first is None or not manifest.confirmations or manifest.planned.get(case.id) != 1:
        return 0
    entry = baseline.prompts.get(case.id) if baseline else None
    hedged_ok = case.hedged_ok and (entry is None or entry.hedged_ok)

    def calls_for_more(seen: Observation) -> bool:
        return seen.awaits_review or any_bad(case.expect, tally_of([seen]), hedged_ok)

    if first.label is not Label.ERROR:
        return manifest.confirmations if calls_for_more(first) else 0
    probes = [seen for index in range(ERROR_PROBES) if (seen := asked.get((Phase.CONFIRM, index)))]
    if probes and (calls_for_more(probes[0]) or any(one.label is Label.ERROR for one in probes)):
        return manifest.confirmations
    return min(ERROR_PROBES, manifest.confirmations)
