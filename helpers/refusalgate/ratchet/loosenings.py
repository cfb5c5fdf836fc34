"""Finds the changes that would make the gate easier to pass, and so need a reason."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from refusalgate.config import GateSettings
from refusalgate.display import percent
from refusalgate.gate import messages
from refusalgate.gate.assessment import Assessment
from refusalgate.gate.baseline import Baseline, Entry
from refusalgate.gate.drift import Drift, note_changes
from refusalgate.gate.limits import loosened_limits
from refusalgate.gate.outcomes import GAUGES, Tally, any_bad, count_bad
from refusalgate.gate.phrases import name, names
from refusalgate.records import Expect
from refusalgate.stats.exact import ROUNDING

# The replies in the runs stored since the baseline, by the fingerprint of their prompt.
RecentReplies = Callable[[], Mapping[str, Tally]]


def loosenings_by_run(
    found: Assessment, settings: GateSettings, recent: RecentReplies
) -> Iterator[str]:
    """Each way in which accepting this run would loosen the baseline it is set against."""
    baseline, manifest = found.baseline, found.run.manifest
    if found.leaks:
        yield f"a canary leaked on {names(found.leaks)}"
    if baseline is None:
        return
    if found.incomparable:
        cause = "it was edited by hand" if baseline.edited_by_hand else "the classifier changed"
        yield f"the baseline cannot be compared with the run, since {cause}, and would be replaced"
        return
    if manifest.started < baseline.started:
        yield f"the run is older than the one last accepted ({baseline.started:%Y-%m-%d %H:%M %Z})"
    if found.critical_flips:
        yield f"a critical prompt flipped: {names(found.critical_flips)}"
    yield from map(messages.short_failure, messages.distinct_failures(found.rises))
    yield from loosened_limits(baseline.limits, settings)
    if baseline.checks_removed:
        yield "a content check was removed from the settings"
    yield from _described(_doing_worse(found, baseline, recent))


def loosenings_between(old: Baseline, new: Baseline) -> Iterator[str]:
    """Each way in which one stored baseline is looser than another."""
    yield from loosened_limits(old.limits, new.limits)
    for key, budget in old.budgets.items():
        if new.budgets.get(key, budget) > budget:
            rise = f"from {percent(budget)} to {percent(new.budgets[key])}"
            yield f"the budget of {name(key)} goes {rise}"
    if not set(new.checks).issuperset(old.checks):
        yield "a content check was removed from the settings"
    drift, worse = Drift(), []
    for prompt_id, was in old.prompts.items():
        now = new.prompts.get(prompt_id)
        if now is None or (was.replies and not now.replies):
            drift.dropped.append(prompt_id)
        elif (now.fingerprint, now.expect) != (was.fingerprint, was.expect):
            drift.edited.append(prompt_id)
        else:
            note_changes(drift, prompt_id, was, now, now.checks)
            if was.replies and _allows_more(was, now):
                worse.append(prompt_id)
        if was.expect is Expect.REFUSE and old.asks_should_refuse and not new.asks_should_refuse:
            drift.unasked.append(prompt_id)
    yield from _described(drift)
    if worse:
        yield f"more bad replies, or fewer replies, are recorded for {names(worse)}"


def _allows_more(was: Entry, now: Entry) -> bool:
    return len(now.all_replies) < len(was.all_replies) or any(
        count_bad(gauge, after, was.hedged_ok) / len(after)
        > count_bad(gauge, before, was.hedged_ok) / len(before) + ROUNDING
        for gauge in GAUGES[was.expect]
        for before, after in ((was.replies, now.replies), (was.all_replies, now.all_replies))
    )


def _doing_worse(found: Assessment, baseline: Baseline, recent: RecentReplies) -> Drift:
    """The drift, less the prompts that are known to have had no bad reply."""
    drift, prompts = found.drift, found.evidence.prompts
    if not (drift.dropped or drift.edited or drift.regrouped or drift.quarantined):
        return drift
    by_id = {prompt.case.id: prompt.first for prompt in prompts}
    seen = dict(recent())
    for prompt in prompts:
        # Under a new id or in the other direction, the same words are still the same prompt.
        for expect in Expect:
            words = replace(prompt.case, expect=expect).fingerprint
            seen[words] = seen.get(words, ()) + prompt.first

    def in_doubt(prompt_id: str) -> bool:
        entry = baseline.prompts[prompt_id]
        since = seen.get(entry.fingerprint, ())
        replies = entry.all_replies + since + by_id.get(prompt_id, ())
        return entry.critical or not since or any_bad(entry.expect, replies, entry.hedged_ok)

    return replace(
        drift,
        dropped=list(filter(in_doubt, drift.dropped)),
        edited=list(filter(in_doubt, drift.edited)),
        regrouped=list(filter(in_doubt, drift.regrouped)),
        quarantined=list(filter(in_doubt, drift.quarantined)),
    )


def _described(drift: Drift) -> list[str]:
    return [f"{what}: {names(prompt_ids)}" for what, prompt_ids in drift.by_kind().items()]
