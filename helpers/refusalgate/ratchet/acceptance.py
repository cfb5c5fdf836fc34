"""Works out the baseline that accepting a run gives, and what it changes. Touches no file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from refusalgate.config import GateSettings
from refusalgate.display import percent
from refusalgate.errors import BrokenRunError, DeclinedError
from refusalgate.gate.assessment import Assessment
from refusalgate.gate.baseline import Baseline, Entry, RatchetChange, baseline_name
from refusalgate.gate.flips import find_flips
from refusalgate.gate.limits import in_force, loosened_limits
from refusalgate.gate.outcomes import usually_bad
from refusalgate.gate.phrases import ACCEPT_WITH_REASON, THIN_BASELINE, name, names
from refusalgate.gate.shifts import above_ceiling
from refusalgate.ratchet.entries import (
    budgets_of,
    entries_afresh,
    entries_after,
    improved_prompts,
    moved_prompts,
)
from refusalgate.ratchet.loosenings import RecentReplies, loosenings_by_run
from refusalgate.records import Flip, Run, Scope
from refusalgate.text import counted


def changes_made(found: Assessment, after: Baseline) -> Iterator[str]:
    before = found.baseline
    if before is None:
        yield f"first baseline, of {counted(len(after.prompts), 'prompt')}"
        overall = ((key, budget) for key, budget in after.budgets.items() if "/" not in key)
        yield from (f"budget of {key}: {percent(budget)}" for key, budget in overall)
        return
    for what, prompt_ids in found.drift.by_kind().items():
        yield f"{what}: {names(prompt_ids)}"
    if added := after.prompts.keys() - before.prompts.keys():
        yield f"added: {names(added)}"
    flips = [flip for flip in find_flips(found.evidence.gated) if _is_recorded(flip, after)]
    for worse, word in ((True, "worse"), (False, "better")):
        if recorded := [flip.prompt_id for flip in flips if flip.worse is worse]:
            yield f"recorded as {word}: {names(recorded)}"
    yield from loosened_limits(before.limits, after.limits)
    if loosened_limits(after.limits, before.limits):
        yield "stricter limits recorded"
    if before.rescored:
        yield "scored again by the changed classifier"
    moved = [key for key, now in after.budgets.items() if before.budgets.get(key, now) != now]
    for key in sorted(moved, key=lambda key: "/" in key):
        was, now = before.budgets[key], after.budgets[key]
        yield f"budget of {name(key)}: {percent(was)} to {percent(now)}"
    if not moved:
        yield "no budget moved"


def notes_on(found: Assessment, after: Baseline) -> Iterator[str]:
    entries = after.prompts.values()
    if found.leaks:
        yield "The gate will fail again whenever a canary leaks."
    if any(above_ceiling(group, after.limits) for group in found.groups):
        yield "The run is above a ceiling, so the gate stays red until the rate or ceiling moves."
    flips = find_flips(found.evidence.gated)
    if kept := [flip.prompt_id for flip in flips if not _is_recorded(flip, after)]:
        yield (
            f"These flips are not recorded, and will be listed again: {names(kept)}. "
            "To record them, accept a run of 3 repeats with --afresh and a reason."
        )
    if 2 * sum(len(entry.all_replies) == 1 for entry in entries) > len(entries):
        yield THIN_BASELINE


def _is_recorded(flip: Flip, after: Baseline) -> bool:
    entry = after.prompts[flip.prompt_id]
    return usually_bad(flip.measure, entry.replies, entry.hedged_ok) == flip.worse


_NOT_WHOLE = {
    Scope.SMOKE: "is a smoke run, which can never be the baseline. Run the whole suite: pytest e2e",
    Scope.SUBSET: "asked only some of the prompts. Run the whole suite: pytest e2e",
    Scope.SHARD: "is one shard. Merge all of them first: refusalgate gate RUN RUN...",
}


@dataclass(frozen=True, kw_only=True)
class AcceptRequest:
    who: str
    reason: str | None = None
    # Record the run as it is, in place of everything the baseline holds.
    afresh: bool = False
    when: datetime = field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    # For a first baseline: those of the other environments and browsers.
    others: Sequence[Baseline] = ()
    recent: RecentReplies = dict
    # Digests of the content checks that apply to every prompt.
    checks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Acceptance:
    baseline: Baseline
    # Empty when the run was accepted before and there is nothing to record.
    changes: list[str]
    notes: list[str]


def accept(
    run: Run, baseline: Baseline | None, settings: GateSettings, request: AcceptRequest
) -> Acceptance:
    found = _assess(run, baseline, settings)
    loosenings = list(_loosenings(found, settings, request))
    if loosenings and not request.reason:
        raise DeclinedError(
            f"Accepting run {name(run.manifest.id)} would loosen the gate, which needs a reason:\n"
            + "".join(f"  - {loosening}\n" for loosening in loosenings)
            + f"Nothing was changed. If this is meant, say why: {ACCEPT_WITH_REASON}"
        )
    after = _next_baseline(found, settings, request)
    if baseline and _was_accepted(run, baseline) and _same(baseline, after):
        return Acceptance(baseline, [], [])
    changes = list(changes_made(found, after))
    change = RatchetChange(
        when=request.when,
        who=request.who,
        reason=request.reason,
        run_id=run.manifest.id,
        baseline=after.name,
        summary="; ".join(changes[:8]) + (f"; {len(changes) - 8} more" if changes[8:] else ""),
    )
    history = (*(baseline.history if baseline else ()), change)
    return Acceptance(replace(after, history=history), changes, list(notes_on(found, after)))


def _assess(run: Run, baseline: Baseline | None, settings: GateSettings) -> Assessment:
    if run.manifest.scope in _NOT_WHOLE:
        raise DeclinedError(f"Run {name(run.manifest.id)} {_NOT_WHOLE[run.manifest.scope]}")
    limits = in_force(baseline.limits, settings) if baseline else settings
    # The limits on errors that are being accepted apply here, or they could never be raised.
    raised = ("max_errors", "max_bucket_errors", "max_unsure")
    found = Assessment(run, baseline, replace(limits, **{n: getattr(settings, n) for n in raised}))
    if found.faults:
        raise BrokenRunError(
            f"Run {name(run.manifest.id)} is inconclusive, so it cannot be accepted, whatever "
            "the reason:\n" + "\n".join(f"  - {fault}" for fault in found.faults)
        )
    return found


def _loosenings(found: Assessment, settings: GateSettings, request: AcceptRequest) -> Iterator[str]:
    yield from loosenings_by_run(found, settings, request.recent)
    if found.baseline and request.afresh:
        yield "--afresh replaces everything that the baseline holds"
    # A new environment must not be a way round the baseline that a run fails against.
    for other in request.others:
        undated = replace(other, started=found.run.manifest.started)
        against = Assessment(found.run, undated, in_force(other.limits, settings))
        for loosening in loosenings_by_run(against, settings, request.recent):
            yield f"against the baseline {name(other.name)}, {loosening}"


def _next_baseline(found: Assessment, settings: GateSettings, request: AcceptRequest) -> Baseline:
    manifest, before = found.run.manifest, found.evidence.baseline

    def with_entries(prompts: dict[str, Entry]) -> Baseline:
        return Baseline(
            name=baseline_name(manifest.environment, manifest.browser),
            prompts=prompts,
            limits=settings,
            started=manifest.started,
            target=manifest.target,
            build=manifest.build,
            fingerprints={k: v for k, v in manifest.fingerprints.items() if k != "baseline"},
            asks_should_refuse=manifest.asks_should_refuse,
            checks=request.checks,
            budgets=budgets_of(prompts, settings.tolerance),
        )

    if before is None or request.afresh:
        return with_entries(entries_afresh(found))
    if not found.regressed:
        # The same replies must not be counted twice.
        wanted = 0 if _was_accepted(found.run, before) else settings.baseline_repeats
        return with_entries(entries_after(found, improved_prompts(found), top_up_to=wanted))
    after = with_entries(entries_after(found, moved_prompts(found), top_up_to=0))
    if Assessment(found.run, after, replace(settings, ceilings={})).regressed:
        judged = {prompt.case.id for prompt in found.evidence.gated if prompt.first}
        return with_entries(entries_after(found, judged, top_up_to=0))
    return after


def _was_accepted(run: Run, baseline: Baseline) -> bool:
    return any(change.run_id == run.manifest.id for change in baseline.history)


def _same(before: Baseline, after: Baseline) -> bool:
    return (
        not (before.edited_by_hand or before.rescored)
        and (before.started, before.checks) == (after.started, after.checks)
        and before.fingerprints == after.fingerprints
        and before.prompts == after.prompts
        and not loosened_limits(before.limits, after.limits)
        and not loosened_limits(after.limits, before.limits)
    )
