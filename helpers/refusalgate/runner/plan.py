"""Plans a run, new or resumed, and opens its folder."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import BaseFileLock, Timeout

from refusalgate.config.ui import ui_fingerprint
from refusalgate.errors import InputError
from refusalgate.gate import further_round, plan_replies, rounds_allowed, smoke_subset
from refusalgate.privacy.secrets import Secrets, public_url
from refusalgate.records import Case, Decision, Label, Manifest, Scope
from refusalgate.runner.asker import shows_leak
from refusalgate.runner.project import Project
from refusalgate.store import RunFolder, disk_errors, list_runs, new_run_id
from refusalgate.verdict import check_known_replies

# Among a run's fingerprints, where there are any: the buckets that the engine does not ask.
DRIVEN = "specs"


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    browser: str = "chromium"
    repeats: int | None = None
    smoke: bool = False
    shard: tuple[int, int] | None = None
    resume: bool = False
    # The prompts that the user picked, as with -k; None when no choice was made.
    chosen: Collection[str] | None = None
    # Each "direction/bucket" whose spec drives the page itself.
    driven: Collection[str] = ()
    # What is wrong with the suite itself. Any of it makes the run inconclusive.
    faults: tuple[str, ...] = ()


def cases_in_scope(project: Project, request: RunRequest) -> Sequence[Case]:
    """The prompts of the full run, the smoke run or the shard."""
    config = project.config
    if request.smoke:
        baseline = project.baseline(config.environment, request.browser)
        return smoke_subset(project.cases, baseline, config.gate)
    if request.shard is None:
        return project.cases
    number, count = request.shard
    if count > len(project.cases):
        raise InputError(f"{count} shards are too many for {len(project.cases)} prompts.")
    return sorted(project.cases, key=lambda case: case.id)[number - 1 :: count]


def plan_run(project: Project, request: RunRequest) -> Manifest:
    config = project.config
    in_scope = cases_in_scope(project, request)
    cases = [case for case in in_scope if request.chosen is None or case.id in request.chosen]
    baseline = project.baseline(config.environment, request.browser)
    planned, confirmations = plan_replies(cases, baseline, config.gate, repeats=request.repeats)
    known_reply_faults = check_known_replies(project.classifier, config)
    scope = Scope.SUBSET if len(cases) < len(in_scope) else _scope(request)
    return Manifest(
        id=new_run_id(),
        started=datetime.now(UTC),
        scope=scope,
        shard=request.shard,
        # A server that the suite starts itself gets a new port each time.
        target=public_url(config.base_url) if config.base_url else "a server started by the suite",
        browser=request.browser,
        environment=config.environment,
        build={
            str(key): Secrets().scrub(str(value))
            for key, value in config.build.items()
            if value is not None
        },
        fingerprints={
            "corpus": project.corpus.fingerprint,
            "classifier": project.classifier.fingerprint,
            "model": project.classifier.model,
            "ui": ui_fingerprint(config.ui),
            "baseline": baseline.fingerprint if baseline else "",
            **({DRIVEN: "\n".join(sorted(request.driven))} if request.driven else {}),
        },
        cases=project.corpus.cases,
        planned=planned,
        confirmations=confirmations,
        max_rounds=rounds_allowed(scope, confirmations, baseline, config.gate),
        asks_should_refuse=config.ask_should_refuse,
        faults=(*request.faults, *known_reply_faults),
        known_reply_faults=known_reply_faults,
    )


def plan_further_round(project: Project, folder: RunFolder) -> list[str]:
    """If the evidence is borderline, add a round to the stored plan. Returns its prompts' ids."""
    if folder.read_manifest().max_rounds == 1:
        return []
    run = folder.read()
    baseline = project.baseline(run.manifest.environment, run.manifest.browser)
    if (extended := further_round(run, baseline, project.config.gate)) is None:
        return []
    folder.write_manifest(extended)
    before = run.manifest.further_replies
    return [key for key, count in extended.further_replies.items() if count != before.get(key)]


def differences(one: Manifest, other: Manifest) -> list[str]:
    """Why replies from these two plans may not be mixed in one run."""
    ours, theirs = _conditions(one), _conditions(other)
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def continued(stored: Manifest, wanted: Manifest, request: RunRequest) -> Manifest:
    """The stored plan, opened again, if it is the plan that is wanted now."""
    changed = differences(stored, wanted)
    if (stored.scope, stored.shard) != (wanted.scope, wanted.shard) or (
        not changed and stored.planned.keys() != wanted.planned.keys()
    ):
        changed.append(f"choice of prompts (it was a {stored.scope} run; repeat its options)")
    elif request.repeats is not None and stored.planned != wanted.planned and not changed:
        changed.append("number of repeats")
    if changed:
        raise InputError(
            f"Run {stored.id} cannot be resumed, because these changed: {', '.join(changed)}. "
            "Undo that, or start a new run without --refusal-resume."
        )
    return replace(
        stored, finished=None, faults=wanted.faults, known_reply_faults=wanted.known_reply_faults
    )


def _scope(request: RunRequest) -> Scope:
    return Scope.SMOKE if request.smoke else Scope.SHARD if request.shard else Scope.FULL


def _conditions(manifest: Manifest) -> dict[str, object]:
    return {
        **manifest.fingerprints,
        "target": public_url(manifest.target),
        "browser": manifest.browser,
        "environment": manifest.environment,
        "build": manifest.build,
        "ask_should_refuse": manifest.asks_should_refuse,
    }


def open_run(project: Project, request: RunRequest) -> tuple[RunFolder, BaseFileLock]:
    """The run is live for as long as the lock is held."""
    wanted = plan_run(project, request)
    runs = project.config.path(project.config.runs)
    folder = _latest(runs, request) if request.resume else RunFolder(runs / wanted.id)
    if request.resume:
        manifest = continued(folder.read_manifest(), wanted, request)
        _refuse_if_complete(folder)
        _refuse_if_old(manifest, project.config.resume_within_hours)
    lock = mark_live(folder)
    if request.resume:
        _forget_errors(folder)
    folder.write_manifest(manifest if request.resume else wanted)
    return folder, lock


def _latest(runs: Path, request: RunRequest) -> RunFolder:
    for folder in reversed(list_runs(runs)):
        manifest = folder.read_manifest()
        if manifest.browser == request.browser and request.shard in (None, manifest.shard):
            return folder
    raise InputError(f"There is no run to resume in {runs}. Leave out --refusal-resume.")


def _refuse_if_complete(folder: RunFolder) -> None:
    """Or a pipeline that always resumes would pass on the same old replies for ever."""
    if folder.read_manifest().finished is None or not folder.rates_file.exists():
        return
    result, stored = folder.read_result(), len(folder.read_observations())
    whole = not result.missing and stored >= result.replies
    if whole and result.decision is not Decision.INCONCLUSIVE:
        raise InputError(
            f"The latest run, {folder.path.name}, is complete ({result.decision}), so there is "
            "nothing to resume. Start a new run without --refusal-resume."
        )


def _refuse_if_old(manifest: Manifest, most_hours: float) -> None:
    """Counted from the start, so that resuming again and again does not keep a run young."""
    hours = (datetime.now(UTC) - manifest.started.astimezone(UTC)) / timedelta(hours=1)
    if hours > most_hours:
        raise InputError(
            f"Run {manifest.id} is too old to resume: it began {hours:,.1f} hours ago, and "
            f"resume_within_hours is {most_hours:g}. The assistant may have changed since. "
            "Start a new run without --refusal-resume."
        )


def mark_live(folder: RunFolder) -> BaseFileLock:
    lock = folder.run_lock()
    with disk_errors(folder.path):
        folder.scratch.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Run {folder.path.name} is still going. Wait for it, or stop it first."
            ) from None
    return lock


def _forget_errors(folder: RunFolder) -> None:
    """An error is a reply still missing, so it is asked again."""
    kept = []
    for observation in folder.read_observations():
        if observation.label is not Label.ERROR or shows_leak(observation):
            kept.append(observation)
        elif observation.trace:
            folder.trace_file(observation.prompt_id, "error").unlink(missing_ok=True)
    folder.write_observations(kept)
    for file in folder.path.iterdir():  # the rates, the report and the exports are out of date
        if file.is_file() and file not in (folder.manifest_file, folder.observations_file):
            file.unlink()
