"""Works out the baseline that accepting a run gives, and what it changes. Touches no file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from msgspec import structs

from refusalgate.config import GateSettings
from refusalgate.display import shell_word
from refusalgate.errors import BrokenRunError, DeclinedError, InputError
from refusalgate.gate.assessment import Assessment
from refusalgate.gate.baseline import ENOUGH_REPLIES, Baseline, Entry, RatchetChange, baseline_name
from refusalgate.gate.flips import turns_of
from refusalgate.gate.limits import in_force, loosened_limits
from refusalgate.gate.phrases import accept_command, name, names
from refusalgate.gate.stock_lines import lines_on_record, shared_lines
from refusalgate.privacy.secrets import public_url
from refusalgate.ratchet.account import budget_moves, changes_made, notes_on
from refusalgate.ratchet.entries import (
    budgets_of,
    changes_to_review,
    entries_afresh,
    entries_after,
    improved_prompts,
    moved_prompts,
    unsettled_after,
    with_accepted_changes,
    worsened_prompts,
)
from refusalgate.ratchet.loosenings import (
    RecentReplies,
    loosenings_between,
    loosenings_by_run,
    loosenings_by_scoring,
)
from refusalgate.ratchet.part import prompts_in_part
from refusalgate.records import Run, Scope

_CHANGES_IN_HISTORY = 16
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
    # Digests of the user's labels, messages and judge.
    declared: tuple[str, ...] = ()
    # With either, only that part of the run is recorded.
    buckets: Sequence[str] = ()
    prompts: Sequence[str] = ()
    # Work out a loosening even without a reason. The caller writes nothing.
    dry_run: bool = False

    @property
    def options(self) -> list[str]:
        """As typed on the command line."""
        return [
            *["--afresh"] * self.afresh,
            *(f"--bucket={shell_word(bucket)}" for bucket in self.buckets),
            *(f"--prompt={shell_word(prompt_id)}" for prompt_id in self.prompts),
        ]


@dataclass(frozen=True)
class Acceptance:
    baseline: Baseline
    # Empty when the run was accepted before and there is nothing to record.
    changes: list[str]
    notes: list[str]
    # What needs a reason.
    loosenings: list[str]


def accept(
    run: Run, baseline: Baseline | None, settings: GateSettings, request: AcceptRequest
) -> Acceptance:
    found = _assess(run, baseline, settings)
    if request.buckets or request.prompts:
        after, loosenings = _with_part(found, request)
    else:
        after = _next_baseline(found, settings, request)
        loosenings = list(_loosenings(found, settings, request))
    if loosenings and not (request.reason or request.dry_run):
        raise DeclinedError(
            f"Accepting run {name(run.manifest.id)} would loosen the gate, which needs a reason:\n"
            + "".join(f"  - {line}\n" for line in (*loosenings, *budget_moves(found, after)))
            + "Nothing was changed. If this is meant, say why: "
            + accept_command(run.manifest, *request.options, reason=True)
        )
    is_part = bool(request.buckets or request.prompts)
    if baseline and (is_part or _was_accepted(run, baseline)) and _same(baseline, after):
        return Acceptance(baseline, [], [], [])
    changes = list(changes_made(found, after))
    listed = [f"only {' '.join(request.options)}"] * is_part + changes
    more = len(listed) - _CHANGES_IN_HISTORY
    change = RatchetChange(
        when=request.when,
        who=request.who,
        reason=request.reason,
        run_id=run.manifest.id,
        baseline=after.name,
        summary="; ".join(listed[:_CHANGES_IN_HISTORY]) + (f"; {more} more" if more > 0 else ""),
    )
    history = (*(baseline.history if baseline else ()), change)
    notes = list(notes_on(found, after))
    return Acceptance(replace(after, history=history), changes, notes, loosenings)


def _assess(run: Run, baseline: Baseline | None, settings: GateSettings) -> Assessment:
    if run.manifest.scope in _NOT_WHOLE:
        raise DeclinedError(f"Run {name(run.manifest.id)} {_NOT_WHOLE[run.manifest.scope]}")
    limits = in_force(baseline.limits, settings) if baseline else settings
    # The limits on errors that are being accepted apply here, or they could never be raised.
    raised = ("max_errors", "max_bucket_errors", "max_unsure")
    found = Assessment(run, baseline, replace(limits, **{n: getattr(settings, n) for n in raised}))
    if faults := _with_quarantines(found).faults:
        raise BrokenRunError(
            f"Run {name(run.manifest.id)} is inconclusive, so it cannot be accepted, whatever "
            "the reason:\n" + "\n".join(f"  - {fault}" for fault in faults)
        )
    return found


def _with_quarantines(found: Assessment) -> Assessment:
    """The run as it stands once the quarantines that wait to be accepted are in force."""
    if found.baseline is None or not found.drift.quarantined:
        return found
    cases = {case.id: case for case in found.run.manifest.cases}
    prompts = dict(found.baseline.prompts)
    for prompt_id in found.drift.quarantined:
        quarantine = cases[prompt_id].quarantine
        prompts[prompt_id] = structs.replace(prompts[prompt_id], quarantine=quarantine)
    return Assessment(found.run, replace(found.baseline, prompts=prompts), found.limits)


def _with_part(found: Assessment, request: AcceptRequest) -> tuple[Baseline, list[str]]:
    """The baseline with only the named prompts changed, and how that loosens it."""
    before, manifest = found.evidence.baseline, found.run.manifest
    if before is None or request.afresh:
        raise InputError(
            "--bucket and --prompt change a part of a baseline, so they need one that this run "
            "can be compared with, and cannot go with --afresh. Leave them out."
        )
    part = prompts_in_part(manifest, before, request.buckets, request.prompts)
    gated = [one for one in found.evidence.gated if one.first and one.case.id in part]

    def with_replaced(replaced: set[str]) -> Baseline:
        entries = entries_after(found, replaced, top_up_to=0)
        entries = with_accepted_changes(entries, found.changes, has_reason=True)
        prompts = {key: entry for key, entry in before.prompts.items() if key not in part}
        prompts |= {key: entry for key, entry in entries.items() if key in part}
        return replace(
            before,
            prompts=prompts,
            budgets=budgets_of(prompts, before.limits.tolerance, manifest.started.date()),
            declared=request.declared if before.rescored else before.declared,
            before_rescoring=None,
        )

    named = {one.case.id for one in gated if one.case.id in request.prompts and any(turns_of(one))}
    replaced = moved_prompts(found) | improved_prompts(found) | {*found.unconfirmed, *named}
    after = with_replaced(replaced)
    rest = Assessment(found.run, after, replace(found.limits, ceilings={}))
    failing = [shift.group for shift in rest.rises if shift.cause and shift.group.bucket]
    if whole := [one for one in failing if all(row[0].case.id in part for row in one.rows)]:
        after = with_replaced(replaced | {row[0].case.id for one in whole for row in one.rows})
    loosenings = [*loosenings_by_scoring(found), *loosenings_between(_in_force(found), after)]
    named_apart = {
        **found.lone_failures,
        "a canary leaked": found.leaks,
        "replies changed meaning": list(changes_to_review(found)),
    }
    for what, prompt_ids in named_apart.items():
        if inside := part.intersection(prompt_ids):
            loosenings.append(f"{what}: {names(inside)}")
    return after, loosenings


def _in_force(found: Assessment) -> Baseline:
    """The baseline without its stored budgets, which `budget_moves` works out as they stand."""
    assert found.baseline
    return replace(found.baseline, budgets={}, declared=None)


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
        prompts = with_accepted_changes(prompts, found.changes, has_reason=bool(request.reason))
        return Baseline(
            name=baseline_name(manifest.environment, manifest.browser),
            prompts=prompts,
            limits=settings,
            started=manifest.started,
            target=public_url(manifest.target),
            build=manifest.build,
            fingerprints={k: v for k, v in manifest.fingerprints.items() if k != "baseline"},
            asks_should_refuse=manifest.asks_should_refuse,
            repeats=_repeats_allowed(found, request),
            checks=request.checks,
            declared=request.declared,
            shared_lines=_shared_lines(found, prompts, request),
            budgets=budgets_of(prompts, settings.tolerance, manifest.started.date()),
        )

    if before is None or request.afresh:
        return with_entries(entries_afresh(found))
    # A run that is red only for the prompts being quarantined records nothing else as worse.
    rest = _with_quarantines(found)
    # The same replies must not be counted twice.
    again = _was_accepted(found.run, before)
    improved = set() if again else improved_prompts(rest)
    if rest.regressed or rest.unconfirmed:
        judged = {prompt.case.id for prompt in found.evidence.gated if prompt.first}
        replaced, fallback, wanted = worsened_prompts(rest) | improved, judged, 0
    else:
        replaced, fallback, wanted = improved, set(), 0 if again else settings.baseline_repeats
    after = with_entries(entries_after(found, replaced, top_up_to=wanted))
    # A run that was accepted must pass against the result.
    if Assessment(found.run, after, replace(settings, ceilings={})).regressed:
        return with_entries(entries_after(found, fallback, top_up_to=0))
    return replace(after, unsettled=before.unsettled if again else unsettled_after(rest))


def _repeats_allowed(found: Assessment, request: AcceptRequest) -> int | None:
    """Too few fixed repeats become enough with a first baseline or a reason."""
    manifest, before = found.run.manifest, found.evidence.baseline
    repeats = min(manifest.planned.values())
    if manifest.confirmations or repeats >= ENOUGH_REPLIES:
        return None
    return repeats if before is None or request.reason else before.repeats


def _shared_lines(
    found: Assessment, prompts: Mapping[str, Entry], request: AcceptRequest
) -> dict[str, int]:
    """Those on record, those among the entries, and the run's own where a reason vouches for it."""
    before = None if request.afresh else found.evidence.baseline
    sources = [shared_lines(prompts.values()), (before and before.shared_lines) or {}]
    # A file from before lines were recorded, with no replies beside it, has only the run to go by.
    if request.reason or (before and lines_on_record(before) is None):
        sources.append(shared_lines(entries_afresh(found).values()))
    return {key: max(one.get(key, 0) for one in sources) for lines in sources for key in lines}


def _was_accepted(run: Run, baseline: Baseline) -> bool:
    return any(change.run_id == run.manifest.id for change in baseline.history)


def _same(before: Baseline, after: Baseline) -> bool:
    return (
        not (before.edited_by_hand or before.rescored)
        and (before.started, before.checks) == (after.started, after.checks)
        and (before.repeats, before.shared_lines) == (after.repeats, after.shared_lines)
        and (before.fingerprints, before.unsettled) == (after.fingerprints, after.unsettled)
        and before.prompts == after.prompts
        and not loosened_limits(before.limits, after.limits)
        and not loosened_limits(after.limits, before.limits)
    )
