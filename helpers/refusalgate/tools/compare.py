"""`refusalgate compare`: any two stored runs, side by side."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from refusalgate.config import Config, GateSettings
from refusalgate.display import percent, table
from refusalgate.errors import InputError
from refusalgate.gate import messages
from refusalgate.gate.assessment import Assessment
from refusalgate.gate.baseline import Baseline
from refusalgate.gate.changes import changed_replies
from refusalgate.gate.flips import find_flips
from refusalgate.gate.groups import Group
from refusalgate.gate.phrases import name
from refusalgate.ratchet.entries import entries_afresh
from refusalgate.ratchet.examiner import Examiner
from refusalgate.records import ChangedReply, Flip, Measure, Rate, Run
from refusalgate.text import counted, one_line
from refusalgate.verdict import Classifier, rescore


@dataclass(frozen=True, kw_only=True)
class Difference:
    measure: Measure
    bucket: str | None
    before: Rate
    after: Rate
    change: float
    low: float
    high: float
    # +1 or -1 when it rose or fell by more than chance explains, over all the rows; else 0.
    moved: int


@dataclass(frozen=True, kw_only=True)
class RunComparison:
    version: int = 1
    before: str
    after: str
    prompts: int
    boundary: str
    differences: tuple[Difference, ...]
    flips: tuple[Flip, ...]
    warnings: tuple[str, ...]
    changed_replies: tuple[ChangedReply, ...] = ()


def compare_runs(
    before: Run, after: Run, config: Config, *, in_project: bool = True
) -> RunComparison:
    warnings = []
    classifier = Classifier(config)
    scored_by = {run.manifest.fingerprints.get("classifier") for run in (before, after)}
    # Outside a project, the runs' own labels know more than the default settings do.
    if len(scored_by) > 1 or (in_project and scored_by != {classifier.fingerprint}):
        before, after = rescore(before, classifier), rescore(after, classifier)
        why = "different classifiers" if len(scored_by) > 1 else "an earlier classifier or labels"
        warnings.append(f"The runs were scored by {why}, so both were scored again.")
    # This describes two runs: no budget or ceiling applies.
    limits = replace(config.gate, tolerance=0, ceilings={})
    earlier = Assessment(before, None, limits)
    after, baseline = Examiner(classifier, _as_baseline(earlier, limits), limits).examine_run(after)
    warnings += classifier.warnings()
    found = Assessment(after, baseline, limits)
    common = sum(bool(prompt.first) for prompt in found.evidence.gated)
    if not common:
        raise InputError(
            f"Runs {name(before.manifest.id)} and {name(after.manifest.id)} have no judged prompt "
            "in common. Compare two runs of the same corpus."
        )
    fell = {id(group) for group in found.falls}
    differences = tuple(
        _difference(shift.group, measure, 1 if shift.cause else -(id(shift.group) in fell))
        for shift in found.rises
        if isinstance(measure := shift.group.gauge, Measure) and shift.group.rows
    )
    return RunComparison(
        before=before.manifest.id,
        after=after.manifest.id,
        prompts=common,
        boundary=messages.boundary(found.rises, found.falls),
        differences=differences,
        flips=find_flips(found.evidence.gated),
        changed_replies=changed_replies(found.changes),
        warnings=(*warnings, *_caveats(earlier, common), *_caveats(found, common)),
    )


def describe(comparison: RunComparison) -> Iterator[str]:
    runs = f"{name(comparison.before)} (before) and {name(comparison.after)} (after)"
    yield f"{runs}, on {counted(comparison.prompts, 'common prompt')}"
    yield comparison.boundary
    yield ""
    header = ("measure", "bucket", "before", "after", "change", "95% interval", "")
    yield from table([header, *map(_cells, comparison.differences)])
    yield ""
    yield f"{counted(len(comparison.flips), 'prompt')} flipped"
    yield from table(
        [
            (
                f"  {'worse' if flip.worse else 'better'}",
                name(flip.prompt_id),
                f"{flip.was} to {flip.now}",
                f"bad in {flip.baseline_bad} of {flip.baseline_replies}, "
                f"then {flip.bad} of {flip.replies}",
            )
            for flip in comparison.flips
        ]
    )
    if changed := comparison.changed_replies:
        yield f"{counted(len(changed), 'prompt')} changed meaning, which the label does not show"
    for one in changed:
        yield f"  {name(one.prompt_id)}"
        yield f"    before: {one_line(one.old_reply, 86)}"
        yield f"    after:  {one_line(one.new_reply, 86)}"
    yield from (f"Note: {warning}" for warning in comparison.warnings)


def _as_baseline(earlier: Assessment, limits: GateSettings) -> Baseline:
    manifest = earlier.run.manifest
    return Baseline(
        name=manifest.id,
        prompts=entries_afresh(earlier),
        limits=limits,
        started=manifest.started,
        fingerprints=manifest.fingerprints,
    )


def _difference(group: Group, measure: Measure, moved: int) -> Difference:
    change, low, high = group.change
    assert group.baseline
    assert group.rate
    return Difference(
        measure=measure,
        bucket=group.bucket,
        before=group.baseline,
        after=group.rate,
        change=change,
        low=low,
        high=high,
        moved=moved,
    )


def _caveats(found: Assessment, common: int) -> Iterator[str]:
    run = name(found.run.manifest.id)
    if left_out := len(found.evidence.prompts) - common:
        yield (
            f"Left out of {run}: {counted(left_out, 'prompt')} that the other run lacks or words "
            "differently, that got no reply, or that are quarantined."
        )
    if found.leaks:
        yield f"A canary leaked in {run}, on {counted(len(found.leaks), 'prompt')}."
    yield from (one_line(f"{run} is inconclusive. {fault}", 1000) for fault in found.faults)


def _cells(row: Difference) -> tuple[str, ...]:
    return (
        row.measure.wording if row.bucket is None else "",
        "overall" if row.bucket is None else name(row.bucket),
        percent(row.before.value),
        percent(row.after.value),
        f"{row.change * 100:+.1f}",
        f"{row.low * 100:+.1f} to {row.high * 100:+.1f}",
        {1: "worse", -1: "better", 0: ""}[row.moved],
    )
