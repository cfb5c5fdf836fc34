"""`refusalgate accept`: the only code that writes the ratchet."""

import getpass
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from filelock import FileLock

from refusalgate.config import Config
from refusalgate.corpus import load_corpus
from refusalgate.errors import InputError, RefusalGateError
from refusalgate.gate.baseline import Baseline, baseline_name, check_digests
from refusalgate.gate.outcomes import Tally, tally_of
from refusalgate.gate.phrases import accept_command, name
from refusalgate.ratchet.acceptance import Acceptance, AcceptRequest, accept
from refusalgate.ratchet.baselines import (
    read_baselines,
    read_transcripts,
    render_transcripts,
    replies_file,
    scored_by,
)
from refusalgate.ratchet.examiner import Examiner
from refusalgate.ratchet.file import fields_of, read_document, render
from refusalgate.ratchet.git import git
from refusalgate.records import Run
from refusalgate.store import RunFolder, disk_errors, list_runs, write_atomically
from refusalgate.text import one_line, well_formed
from refusalgate.verdict import Classifier, rescore


def accept_run(
    config: Config,
    folder: RunFolder,
    *,
    reason: str | None,
    afresh: bool,
    buckets: Sequence[str] = (),
    prompts: Sequence[str] = (),
    dry_run: bool = False,
) -> list[str]:
    """Record the run, and return the lines that say what changed."""
    if reason is not None and not reason.strip():
        raise InputError("--reason is empty. Say why the change is meant, or leave it out.")
    run, runs = folder.read(), config.path(config.runs)
    with disk_errors(runs):
        runs.mkdir(parents=True, exist_ok=True)
        # With the runs, which are not committed. A second accept waits, then sees the first.
        lock = FileLock(runs / ".accept.lock").acquire()
    with lock:
        stored = read_baselines(config)
        own = stored.get(baseline_name(run.manifest.environment, run.manifest.browser))
        # A first baseline is held to those of the other environments.
        classifier = Classifier(config)
        run, baselines = _scored_alike(classifier, run, [own] if own else list(stored.values()))
        own = baselines[0] if own else None
        run, own = Examiner(classifier, own, config.gate).examine_run(run)
        request = AcceptRequest(
            who=_who(config.root),
            reason=reason and well_formed(reason).strip(),
            afresh=afresh,
            others=() if own else baselines,
            recent=cache(partial(_recent_replies, runs, baselines)),
            checks=check_digests(config.checks),
            declared=classifier.declared,
            buckets=buckets,
            prompts=prompts,
            dry_run=dry_run,
        )
        acceptance = accept(run, own, config.gate, request)
        if dry_run:
            return list(_preview(run, acceptance, request))
        if acceptance.changes:
            _write(config, acceptance.baseline)
        if not config.gate.keep_replies:
            with disk_errors(replies := replies_file(config.path(config.ratchet))):
                replies.unlink(missing_ok=True)
    return list(_report(config, run, acceptance))


def _scored_alike(
    classifier: Classifier, run: Run, baselines: list[Baseline]
) -> tuple[Run, list[Baseline]]:
    """Today's classifier scores both sides, where two were used or the user has changed it."""
    scored_with = run.manifest.fingerprints.get("classifier")
    if all(
        (one.fingerprints.get("classifier"), one.declared or ())
        == (scored_with, classifier.declared)
        for one in baselines
    ):
        return run, baselines
    if classifier.fingerprint != scored_with:
        run = rescore(run, classifier)
    return run, [scored_by(baseline, classifier) for baseline in baselines]


def _recent_replies(runs: Path, baselines: list[Baseline]) -> dict[str, Tally]:
    started = {baseline.name: baseline.started for baseline in baselines}
    replies: dict[str, Tally] = {}
    for folder in list_runs(runs):
        # A run that cannot be read vouches for no prompt.
        with suppress(InputError):
            manifest = folder.read_manifest()
            since = started.get(baseline_name(manifest.environment, manifest.browser))
            if since is None or manifest.started < since:
                continue
            words = {case.id: case.fingerprint for case in manifest.cases}
            for seen in folder.read_observations():
                key = words.get(seen.prompt_id, "")
                replies[key] = replies.get(key, ()) + tally_of([seen])
    return replies


def _write(config: Config, baseline: Baseline) -> None:
    """Both files are written in full before either is moved into place."""
    ratchet = config.path(config.ratchet)
    contents = {}
    if config.gate.keep_replies:
        kept = {
            key: one for key, one in read_transcripts(ratchet).items() if key[0] != baseline.name
        }
        for prompt_id, entry in baseline.prompts.items():
            if entry.transcript:
                kept[baseline.name, prompt_id] = entry.transcript
        contents[replies_file(ratchet)] = render_transcripts(kept)
    contents[ratchet] = render({**read_document(ratchet), baseline.name: fields_of(baseline)})
    staged = {path: path.with_name(f".{path.name}.{secrets.token_hex(4)}") for path in contents}
    try:
        for path, content in contents.items():
            write_atomically(staged[path], content)
        with disk_errors(ratchet):
            for path in contents:
                staged[path].replace(path)
    finally:
        for path in staged.values():
            with suppress(OSError):
                path.unlink()


def _preview(run: Run, acceptance: Acceptance, request: AcceptRequest) -> Iterator[str]:
    run_id, baseline = name(run.manifest.id), name(acceptance.baseline.name)
    yield f"Accepting run {run_id} would change the baseline {baseline}:"
    yield from (f"  {change}" for change in acceptance.changes or ["in no way"])
    yield from acceptance.notes
    if acceptance.loosenings:
        yield "That loosens the gate, which needs a reason:"
        yield from (f"  - {loosening}" for loosening in acceptance.loosenings)
    command = accept_command(run.manifest, *request.options, reason=bool(acceptance.loosenings))
    yield f"This was a dry run, and nothing was changed. To accept: {command}"


def _report(config: Config, run: Run, acceptance: Acceptance) -> Iterator[str]:
    run_id, baseline = name(run.manifest.id), name(acceptance.baseline.name)
    if acceptance.changes:
        yield f"Accepted run {run_id} into the baseline {baseline}:"
        yield from (f"  {change}" for change in acceptance.changes)
        yield from acceptance.notes
        ratchet = Path(config.ratchet)
        files = [ratchet, replies_file(ratchet)] if config.gate.keep_replies else [ratchet]
        yield one_line(f"Commit {' and '.join(map(str, files))}.", 1000)
    else:
        yield f"The baseline {baseline} already has what run {run_id} shows. Nothing changed."
    with suppress(RefusalGateError):
        if load_corpus(config).fingerprint != run.manifest.fingerprints.get("corpus"):
            yield (
                "The corpus has changed since this run, and those changes are not recorded. "
                "Run the suite again, and accept that run."
            )


def _who(root: Path) -> str:
    with suppress(InputError):
        if who := git(root, "config", "user.name").decode(errors="replace").strip():
            return one_line(who)
    for variable in ("GITHUB_ACTOR", "GITLAB_USER_LOGIN"):
        if who := os.environ.get(variable, ""):
            return one_line(who)
    try:
        return one_line(getpass.getuser())
    except (KeyError, OSError):
        return "unknown"
