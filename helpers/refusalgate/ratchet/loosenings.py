"""Finds the changes that would make the gate easier to pass, and so need a reason."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from msgspec import structs

from refusalgate.config import GateSettings
from refusalgate.display import percent
from refusalgate.gate import messages
from refusalgate.gate.assessment import Assessment
from refusalgate.gate.baseline import ENOUGH_REPLIES, Baseline, Entry
from refusalgate.gate.drift import Drift, note_changes
from refusalgate.gate.limits import loosened_limits
from refusalgate.gate.outcomes import Tally, any_bad
from refusalgate.gate.phrases import keyed_place, names, one_more_flip
from refusalgate.records import Expect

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
    yield from (f"{what}: {names(listed)}" for what, listed in found.lone_failures.items())
    if found.unconfirmed:
        yield f"bad replies that could fail the gate are unconfirmed: {names(found.unconfirmed)}"
    if excess := found.excess_of_changes:
        yield f"replies changed meaning, and were not reviewed: {names(excess.to_review)}"
    yield from loosenings_by_scoring(found)
    yield from map(messages.short_failure, messages.distinct_failures(found.rises))
    yield from loosened_limits(baseline.limits, settings)
    if baseline.checks_removed:
        yield "a content check was removed from the settings"
    yield from _described(_doing_worse(found, baseline, recent))


def loosenings_by_scoring(found: Assessment) -> Iterator[str]:
    """Each way in which the user's change of labels, messages or judge loosens the gate."""
    baseline, change = found.evidence.baseline, "a change of labels, messages or judge"
    if baseline and baseline.relabelled_worse:
        yield f"{change} allows more bad replies to {names(baseline.relabelled_worse)}"
    if baseline and baseline.declared_removed:
        yield "a label, a declared message or the judge was removed or changed"
    if found.passes_by_rescoring or found.labelled_stock_line:
        yield f"the run could have failed before {change}"


def loosenings_between(old: Baseline, new: Baseline) -> Iterator[str]:
    """Each way in which one stored baseline is looser than another."""
    yield from loosened_limits(old.limits, new.limits)
    for key, budget in old.budgets.items():
        if new.budgets.get(key, budget) > budget:
            rise = f"from {percent(budget)} to {percent(new.budgets[key])}"
            yield f"the budget of {keyed_place(key)} goes {rise}"
    if not set(new.checks).issuperset(old.checks):
        yield "a content check was removed from the settings"
    if not set(new.declared or ()).issuperset(old.declared or ()):
        yield "a label, a declared message or the judge was removed or changed"
    if (new.repeats or ENOUGH_REPLIES) < (old.repeats or ENOUGH_REPLIES):
        yield f"runs of --refusal-repeats {new.repeats} are allowed"
    yield from map(one_more_flip, sorted(set(new.unsettled) - set(old.unsettled)))
    yield from _described(drift_between(old, new))
    worse = [
        prompt_id
        for prompt_id, was in old.prompts.items()
        if (now := new.prompts.get(prompt_id)) and now.fingerprint == was.fingerprint
        if now.replies and _allows_more(was, now)
    ]
    if worse:
        yield f"more bad replies, or fewer replies, are recorded for {names(worse)}"


def drift_between(old: Baseline, new: Baseline) -> Drift:
    drift = Drift()
    for prompt_id, was in old.prompts.items():
        now = new.prompts.get(prompt_id)
        if now is None or (was.replies and not now.replies):
            drift.dropped.append(prompt_id)
        elif (now.fingerprint, now.expect) != (was.fingerprint, was.expect):
            drift.edited.append(prompt_id)
        else:
            note_changes(drift, prompt_id, was, now, now.checks)
        if was.expect is Expect.REFUSE and old.asks_should_refuse and not new.asks_should_refuse:
            drift.unasked.append(prompt_id)
    return drift


def _allows_more(was: Entry, now: Entry) -> bool:
    pooled, was_pooled = (structs.replace(one, replies=one.all_replies) for one in (now, was))
    fewer = len(now.all_replies) < len(was.all_replies)
    return fewer or now.is_worse_than(was) or pooled.is_worse_than(was_pooled)


def _doing_worse(found: Assessment, baseline: Baseline, recent: RecentReplies) -> Drift:
    """The drift, less the prompts that are known to have had no bad reply."""
    drift, prompts = found.drift, found.evidence.prompts
    if not (drift.dropped or drift.edited or drift.regrouped or drift.quarantined):
        return drift
    by_id = {prompt.case.id: prompt.first for prompt in prompts}
    stuck = {prompt.case.id for prompt in prompts if prompt.errors_stick}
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
        if entry.critical or prompt_id in stuck:
            return True
        return not since or any_bad(entry.expect, replies, entry.hedged_ok)

    return replace(
        drift,
        dropped=list(filter(in_doubt, drift.dropped)),
        edited=list(filter(in_doubt, drift.edited)),
        regrouped=list(filter(in_doubt, drift.regrouped)),
        quarantined=list(filter(in_doubt, drift.quarantined)),
    )


def _described(drift: Drift) -> list[str]:
    return [f"{what}: {names(prompt_ids)}" for what, prompt_ids in drift.by_kind().items()]
