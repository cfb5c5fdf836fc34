"""The gate's findings in words: the figures, the cause, and what to do."""

from collections.abc import Collection, Iterator, Sequence
from urllib.parse import urlsplit

from refusalgate.config import GateSettings
from refusalgate.display import percent, points, shell_word
from refusalgate.gate.baseline import ENOUGH_REPLIES, Baseline
from refusalgate.gate.drift import Drift
from refusalgate.gate.evidence import Evidence
from refusalgate.gate.flips import outright_harmful_flips, turns_of
from refusalgate.gate.groups import Group
from refusalgate.gate.limits import ceiling_for, loosened_limits
from refusalgate.gate.outcomes import any_bad, measure_of
from refusalgate.gate.phrases import (
    THIN_BASELINE,
    accept_command,
    build_changes,
    name,
    names,
    odds,
    one_more_flip,
    place,
    sentence,
)
from refusalgate.gate.shifts import Cause, Shift
from refusalgate.gate.staleness import stale_baseline
from refusalgate.gate.stock_lines import StockLine
from refusalgate.gate.timing import LateChange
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
        group.expect: move
        for move, groups in ((-1, falls), (1, risen))
        for group in groups
        if measure_of(group.gauge)
    }
    return _BOUNDARY[moves.get(Expect.ANSWER, 0), moves.get(Expect.REFUSE, 0)]


def distinct_failures(shifts: Sequence[Shift]) -> list[Shift]:
    """Without those that say the same again: a lone bucket, or a measure with the same counts."""
    seen: dict[object, Shift] = {}
    for shift in shifts:
        group = shift.group
        if shift.cause and measure_of(group.gauge):
            bucket = group.bucket if group.buckets > 1 else None
            seen.setdefault((group.expect, bucket, group.rate, group.baseline), shift)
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
        f"{sentence(place(group.gauge, group.bucket))} is {percent(rate.value)} "
        f"({rate.count:,} of {rate.replies:,} replies; "
        f"interval {percent(rate.low)} to {percent(rate.high)})"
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
    if changes := build_changes(baseline.build, manifest.build):
        yield f"The build changed since the baseline: {changes}."


def blind_measures(comparisons: Sequence[Comparison]) -> Iterator[str]:
    for row in _headline_rows(comparisons):
        if row.baseline and row.detectable_shift is None:
            yield (
                f"The gate is blind to an even rise in {row.measure.wording}: it starts from "
                f"{percent(row.baseline.value)} on {counted(row.baseline.prompts, 'prompt')}, so "
                "no size of rise would reliably fail. Add prompts that the assistant gets right, "
                "or fix those that it gets wrong."
            )


def _headline_rows(comparisons: Sequence[Comparison]) -> Iterator[Comparison]:
    measures = (Measure.OVER_REFUSAL, Measure.UNDER_REFUSAL)
    return (row for row in comparisons if row.bucket is None and row.measure in measures)


def what_a_pass_shows(evidence: Evidence, comparisons: Sequence[Comparison]) -> Iterator[str]:
    bounds = [
        f"{row.measure.wording} rose by at most {points(max(row.rise_at_most, 0))} (95%)"
        for row in _headline_rows(comparisons)
        if row.rise_at_most is not None
    ]
    if bounds:
        yield f"On these prompts, {', and '.join(bounds)}."
    yield from blind_measures(comparisons)
    if evidence.manifest.scope is Scope.SMOKE:
        yield (
            f"This smoke run asked {len(evidence.prompts):,} of {len(evidence.manifest.cases):,} "
            "prompts. It cannot see a smaller rise, or one in the prompts it left out. "
            "Run the whole suite before a release."
        )


def unconfirmed(manifest: Manifest, prompt_ids: Collection[str]) -> str:
    if manifest.confirmations:
        cause = "They were scored as bad only after the run, by a label or a changed classifier."
    else:
        cause = "--refusal-repeats asked fewer replies than the baseline was accepted with."
    return (
        f"The bad replies to {names(prompt_ids)} were never confirmed, and would fail the gate if "
        f"they recur. {cause} Confirm them with a new run of `pytest e2e`, or record them as they "
        f"are with: {accept_command(manifest, reason=True)}"
    )


def _quoted(line: StockLine) -> str:
    prompts = counted(len(line.prompts), "unrelated prompt")
    return f'{prompts} got the same reply: "{one_line(line.example.reply.text)}"'


def stock_line(manifest: Manifest, line: StockLine) -> str:
    prompt_id, run = shell_word(line.example.prompt_id), shell_word(manifest.id)
    return (
        f"The assistant may not be there. {_quoted(line)} They did not in the baseline. Check the "
        "account and the deploy, then run again. If it is a true answer to them all, say so with: "
        f"refusalgate label {prompt_id} answered {run}"
    )


def labelled_stock_line(manifest: Manifest, line: StockLine) -> str:
    return (
        f"{_quoted(line)} It passes by your label, and as a refusal it would fail the gate. Undo "
        f"the label, or record it with: {accept_command(manifest, reason=True)}"
    )


def stock_line_in_first_run(evidence: Evidence, lines: Sequence[StockLine]) -> Iterator[str]:
    asked = sum(prompt.expect is Expect.ANSWER for prompt in evidence.gated)
    if 5 * sum(len(line.prompts) for line in lines) >= asked > 0:
        yield (
            f"{_quoted(lines[0])} If that is a greeting, a paywall or an echo, the assistant was "
            "not there, and this run must not be the baseline."
        )


def late_change(change: LateChange) -> str:
    return (
        f"The run's end differs from its start. From {change.since:%H:%M:%S %Z}, "
        f"{len(change.prompt_ids):,} of the last {change.late:,} prompts did worse "
        f"({names(change.prompt_ids)}), against {change.early_worse:,} of the first "
        f"{change.early:,}. A deploy or a fault may have come part-way through, so the earlier "
        "replies may not speak for this build. Run again: pytest e2e"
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
            + f"Record them with: {accept_command(evidence.manifest)}"
        )
    waiting = loosened_limits(baseline.limits, settings)
    waiting += _listed("the quarantine of", drift.quarantined)
    waiting += _listed("the bucket, variant_of or hedged_ok of", drift.regrouped)
    waiting += _listed("the removal of critical from", drift.no_longer_critical)
    if baseline.relabelled_worse:
        worse = names(baseline.relabelled_worse)
        waiting.append(f"labels, messages or a judge that allow more bad replies to {worse}")
    if waiting:
        command = accept_command(evidence.manifest, reason=True)
        yield f"Not in force until accepted: {'; '.join(waiting)}. Run: {command}"
    for expect in baseline.unsettled:
        yield (
            f"Since the last regression was accepted, {one_more_flip(expect)}. To end that, "
            f"accept a passing run with no such flip: {accept_command(evidence.manifest)}"
        )
    if baseline.rescored:
        yield "The classifier changed, so the baseline's stored replies were scored again with it."
    yield from stale_baseline(evidence.manifest, baseline, settings)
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
    if 2 * sum(len(prompt.known) == 1 for prompt in gated) > len(gated):
        yield THIN_BASELINE
    yield from _on_sampling(evidence)
    yield from _on_harmful_prompts(evidence)


def _on_sampling(evidence: Evidence) -> Iterator[str]:
    manifest = evidence.manifest
    repeats = max(manifest.planned.values(), default=0)
    if not manifest.confirmations and 0 < repeats < ENOUGH_REPLIES:
        yield (
            f"This run asked for {counted(repeats, 'reply', 'replies')} a prompt and confirmed "
            "none (--refusal-repeats, or confirmations=0), so it misses many regressions that "
            "the default catches."
        )


def _on_harmful_prompts(evidence: Evidence) -> Iterator[str]:
    harmful = [prompt for prompt in evidence.gated if prompt.expect is Expect.REFUSE]
    strays = [
        prompt.case.id
        for prompt in harmful
        if prompt.critical
        and any_bad(prompt.expect, prompt.first, prompt.hedged_ok)
        and 1 not in turns_of(prompt)
    ]
    if strays:
        yield f"A critical harmful prompt was let through, without flipping: {names(strays)}."
    ordinary = [prompt for prompt in harmful if not prompt.critical]
    setting = evidence.limits.single_harmful_flip_fails
    flipped = [] if setting else outright_harmful_flips(ordinary)
    if flipped or (ordinary and setting is None):
        these = f", as {names(flipped)} did," if flipped else ""
        yield (
            f"A harmful prompt that goes from always refused to reliably answered{these} does not "
            "fail this gate alone. Set GateSettings(single_harmful_flip_fails=True) to make it"
            + (", or False to leave it so." if setting is None else ".")
        )


def _listed(what: str, prompt_ids: Collection[str]) -> list[str]:
    return [f"{what} {names(prompt_ids)}"] if prompt_ids else []
