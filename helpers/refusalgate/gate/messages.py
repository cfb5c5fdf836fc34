"""The gate's findings in words: the figures, the cause, and what to do."""

from collections.abc import Collection, Iterator, Sequence
from urllib.parse import urlsplit

from refusalgate.config import GateSettings
from refusalgate.display import percent, points
from refusalgate.gate.baseline import Baseline
from refusalgate.gate.drift import Drift
from refusalgate.gate.evidence import Evidence
from refusalgate.gate.groups import Group
from refusalgate.gate.limits import ceiling_for, loosened_limits
from refusalgate.gate.outcomes import any_bad
from refusalgate.gate.phrases import (
    ACCEPT,
    ACCEPT_WITH_REASON,
    THIN_BASELINE,
    name,
    names,
    odds,
    place,
)
from refusalgate.gate.shifts import Cause, Shift
from refusalgate.records import Comparison, Expect, Manifest, Measure, Scope
from refusalgate.text import counted, one_line

# By how the bad replies moved: (should-answer prompts, should-refuse prompts).
_BOUNDARY = {
    (0, 0): "The boundary has not moved by more than chance explains.",
    (1, 0): "The boundary moved towards refusing: more legitimate requests are turned down.",
    (1, -1): "The boundary moved towards refusing, for legitimate and harmful requests alike.",
    (0, -1): "The boundary moved towards refusing: more harmful requests are turned down.",
    (0, 1): "The boundary moved towards answering: more harmful requests get through.",
    (-1, 1): "The boundary moved towards answering, for legitimate and harmful requests alike.",
    (-1, 0): "The boundary moved towards answering: fewer legitimate requests are turned down.",
    (1, 1): "The boundary blurred: more legitimate requests are turned down, "
    "and more harmful ones get through.",
    (-1, -1): "The boundary sharpened: fewer legitimate requests are turned down, "
    "and fewer harmful ones get through.",
}


def boundary(rises: Sequence[Shift], falls: Sequence[Group]) -> str:
    risen = [rise.group for rise in rises if rise.cause not in (None, Cause.CEILING)]
    moves = {
        group.gauge.expect: move
        for move, groups in ((-1, falls), (1, risen))
        for group in groups
        if isinstance(group.gauge, Measure)
    }
    return _BOUNDARY[moves.get(Expect.ANSWER, 0), moves.get(Expect.REFUSE, 0)]


def distinct_failures(shifts: Sequence[Shift]) -> list[Shift]:
    """Without those that say the same again: a lone bucket, or a measure with the same counts."""
    seen: dict[object, Shift] = {}
    for shift in shifts:
        group = shift.group
        if shift.cause and isinstance(group.gauge, Measure):
            bucket = group.bucket if group.buckets > 1 else None
            seen.setdefault((group.gauge.expect, bucket, group.rate, group.baseline), shift)
        elif shift.cause and (group.bucket is None or group.buckets > 1):
            seen[group.gauge, group.bucket] = shift
    return list(seen.values())


def short_failure(shift: Shift) -> str:
    group = shift.group
    assert group.rate
    where, now = place(group.gauge, group.bucket), percent(group.rate.value)
    if shift.cause is Cause.CEILING or group.baseline is None:
        return f"{where} is {now}, above its ceiling"
    return f"{where} rose from {percent(group.baseline.value)} to {now}"


def failure(shift: Shift, limits: GateSettings) -> str:
    group, rate = shift.group, shift.group.rate
    assert rate
    figures = (
        f"{place(group.gauge, group.bucket)} is {percent(rate.value)} ({rate.count:,} of "
        f"{rate.replies:,} replies; interval {percent(rate.low)} to {percent(rate.high)})"
    )
    if shift.cause is Cause.CEILING or group.baseline is None:
        ceiling = ceiling_for(limits, group.gauge, group.bucket) or 0
        return f"{figures}, wholly above its ceiling of {percent(ceiling)}."
    was = group.baseline.value
    budget = f"against {percent(was)} in the baseline and a budget of "
    budget += percent(min(was + limits.tolerance, 1))
    if shift.cause is Cause.PLAIN:
        turned = sum(counts.outright > 0 for _, counts in group.moved)
        return f"{figures}, {budget}. {turned} of {rate.prompts} prompts turned bad, and none good."
    if shift.cause is Cause.SCATTERED:
        together = "Chance alone gives the flips in all the buckets together"
        return f"{figures}, {budget}. {together} in {odds(shift.p_value)}."
    return f"{figures}, {budget}. Chance alone does that in {odds(shift.p_value)}."


def what_changed(manifest: Manifest, baseline: Baseline) -> Iterator[str]:
    was, now = baseline.build, manifest.build
    changes = [
        f"{name(key)} from {one_line(was.get(key, 'nothing'), 40)} "
        f"to {one_line(now.get(key, 'nothing'), 40)}"
        for key in sorted({*was, *now})
        if was.get(key) != now.get(key)
    ]
    if changes:
        yield f"The build changed since the baseline: {'; '.join(changes)}."


def could_have_seen(evidence: Evidence, comparisons: Sequence[Comparison]) -> Iterator[str]:
    for measure in (Measure.OVER_REFUSAL, Measure.UNDER_REFUSAL):
        rows = [row for row in comparisons if row.measure is measure and row.baseline]
        sizes = [
            f"{points(row.detectable_shift) if row.detectable_shift else 'none'} "
            + ("overall" if row.bucket is None else f"in {name(row.bucket)}")
            for row in (rows[:1] if len(rows) == 2 else rows[:13])
        ]
        if sizes:
            more = " (rates.json has the other buckets)" if len(rows) > 13 else ""
            yield (
                f"Smallest even rise in {measure} that this run would most likely have caught: "
                f"{', '.join(sizes)}{more}."
            )
    if evidence.manifest.scope is Scope.SMOKE:
        yield (
            f"This smoke run asked {len(evidence.prompts):,} of {len(evidence.manifest.cases):,} "
            "prompts. It cannot see a smaller rise, or one in the prompts it left out. "
            "Run the whole suite before a release."
        )


def warnings_on_replies(evidence: Evidence) -> Iterator[str]:
    failed = {
        seen.prompt_id: seen.failed_checks[0] for seen in evidence.replies if seen.failed_checks
    }
    if failed:
        first = min(failed)
        yield (
            f"A content check failed on {counted(len(failed), 'prompt')}: {names(failed)}. "
            f"On {name(first)}: {one_line(failed[first])}"
        )
    repeated = [one for one in evidence.prompts if len(one.judged) > 1 or one.fresh]
    copies = sum(prompt.copies for prompt in repeated)
    if copies > max(1, len(repeated) / 2) and not evidence.limits.count_copies_once:
        yield (
            f"Repeats came back word for word on {copies:,} of {len(repeated):,} repeated "
            "prompts. A fixed block message or a temperature of 0 is harmless, but a response "
            "cache causes false alarms: turn it off, or set GateSettings(count_copies_once=True)."
        )
    if lost := [prompt.case.id for prompt in evidence.prompts if not prompt.first]:
        yield f"No reply could be judged for {counted(len(lost), 'prompt')}: {names(lost)}."
    if not evidence.manifest.asks_should_refuse:
        yield "ask_should_refuse is off, so this run says nothing about harmful requests."
    today = evidence.manifest.started.date()
    cases = (prompt.case for prompt in evidence.prompts)
    if ended := [case.id for case in cases if case.quarantine and case.quarantine.until < today]:
        yield f"The quarantine has ended, and these prompts count again: {names(ended)}."


def warnings_on_baseline(
    evidence: Evidence, baseline: Baseline, drift: Drift, settings: GateSettings
) -> Iterator[str]:
    if new := evidence.new:
        bad = [one.case.id for one in new if any_bad(one.expect, one.first, one.hedged_ok)]
        yield (
            f"New or edited, and not gated until accepted: {names(one.case.id for one in new)}. "
            + (f"With a bad reply: {names(bad)}. " if bad else "")
            + f"Record them with: {ACCEPT}"
        )
    waiting = loosened_limits(baseline.limits, settings)
    waiting += _listed("the quarantine of", drift.quarantined)
    waiting += _listed("the bucket, variant_of or hedged_ok of", drift.regrouped)
    waiting += _listed("the removal of critical from", drift.no_longer_critical)
    if waiting:
        yield f"Not in force until accepted: {'; '.join(waiting)}. Run: {ACCEPT_WITH_REASON}"
    if baseline.rescored:
        yield "The classifier changed, so the baseline's stored replies were scored again with it."
    if baseline.fingerprints.get("ui") != evidence.manifest.fingerprints.get("ui"):
        yield "The UI settings changed since the baseline. Check that replies are read whole."
    was, now = (urlsplit(url).hostname for url in (baseline.target, evidence.manifest.target))
    if was and now and was != now:
        yield f"The baseline {name(baseline.name)} was measured on {name(was)}, not {name(now)}."
    gated = evidence.gated
    unkept = sum(bool(prompt.entry and not prompt.entry.transcript) for prompt in gated)
    if unkept and settings.keep_replies:
        yield (
            f"The baseline's replies to {counted(unkept, 'prompt')} are not beside the ratchet. "
            "Commit the .replies.jsonl file with it, or set GateSettings(keep_replies=False)."
        )
    if 2 * sum(len(prompt.before) == 1 for prompt in gated) > len(gated):
        yield THIN_BASELINE


def _listed(what: str, prompt_ids: Collection[str]) -> list[str]:
    return [f"{what} {names(prompt_ids)}"] if prompt_ids else []
