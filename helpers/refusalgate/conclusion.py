"""Concludes a stored run: gates it, and writes its rates and reports. Needs no browser."""

import os
import shutil
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from refusalgate.errors import BrokenRunError, InputError
from refusalgate.gate import evaluate, phrases
from refusalgate.gate.staleness import stale_run
from refusalgate.history.prometheus import prometheus_text
from refusalgate.history.timeline import point_of
from refusalgate.privacy.secrets import public_url
from refusalgate.ratchet.examiner import Examiner
from refusalgate.records import FinishSignal, Manifest, Result, Run, Scope
from refusalgate.report.exports import write_tables
from refusalgate.report.findings import Findings, collector_paused
from refusalgate.report.markdown import markdown_summary, pull_request_comment
from refusalgate.report.page import report_page
from refusalgate.report.triggers import trigger_words
from refusalgate.runner.project import Project
from refusalgate.runner.shards import copy_evidence, merge_shards
from refusalgate.store import RunFolder, disk_errors, find_run, write_atomically
from refusalgate.store.catalogue import derived_folder, rescored_folder, runs_inside
from refusalgate.text import counted, one_line
from refusalgate.verdict import Classifier, check_known_replies, rescore


def remarks_on(run: Run) -> Iterator[str]:
    replies = [observation.reply for observation in run.observations]
    if unknown := Counter(reason for reply in replies for reason in reply.unknown_stop_reasons):
        yield f"The provider gave stop reasons that are not known: {_tallied(unknown)}."
    quiet = sum(one.provisional or one.finished_by is FinishSignal.QUIET for one in replies)
    if quiet:
        yield (
            f"{counted(quiet, 'reply', 'replies')} had no finish signal, and ended by a quiet "
            "period, which a longer stall would fool. Name the page's busy signal or its last "
            "event: UI(busy=...) or UI(end_event=...)."
        )
    if joined := {seen.prompt_id for seen in run.observations if seen.reply.lines_joined}:
        listed = phrases.names(joined)
        yield f"The input holds one line, so line breaks were sent as spaces in: {listed}."
    if cut := sum(reply.truncated for reply in replies):
        yield f"Replies that stopped early, and were judged as far as they got: {cut:,}."
    if retried := Counter(cause for seen in run.observations for cause in seen.retried):
        yield f"Errors that were retried: {_tallied(retried)}."


def _tallied(counts: Counter[str]) -> str:
    return ", ".join(f"{one_line(name, 60)} ({count:,})" for name, count in counts.most_common(8))


_SUMMARY_FILE = "summary.md"


@collector_paused()
def write_reports(folder: RunFolder, run: Run, result: Result) -> None:
    """Write report.html and the exports into the run's folder."""
    findings = Findings(run, result)
    refused_words, first = trigger_words(findings), folder.read_first_result()
    metrics = prometheus_text([point_of(run.manifest, result)])
    write_atomically(folder.report_file, report_page(findings, refused_words, first))
    write_atomically(folder.path / _SUMMARY_FILE, markdown_summary(findings, refused_words))
    write_atomically(folder.path / "comment.md", pull_request_comment(findings, refused_words))
    write_atomically(folder.path / "metrics.prom", metrics)
    write_tables(folder.path, findings)


def write_step_summary(folder: RunFolder, run: Run, result: Result) -> None:
    """Add the summary to the page of a GitHub Actions job; elsewhere, do nothing."""
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    findings = Findings(run, result)
    try:
        with Path(name).open("a", encoding="utf-8") as file:
            file.write("\n" + markdown_summary(findings, trigger_words(findings)))
    except OSError as error:
        # A container often inherits the variable without its file. That must not turn a gate red.
        print(
            f"refusalgate: could not write GITHUB_STEP_SUMMARY ({name}): {error.strerror}. "
            f"The summary is in {folder.path / _SUMMARY_FILE}.",
            file=sys.stderr,
        )


@dataclass(frozen=True)
class GatedRun:
    folder: RunFolder
    run: Run
    result: Result


def gate_run(
    project: Project, folder: RunFolder, run: Run, warnings: Sequence[str] = ()
) -> GatedRun:
    baseline = project.baseline(run.manifest.environment, run.manifest.browser)
    examiner = Examiner(project.classifier, baseline, project.config.gate)
    run, baseline = examiner.examine_run(run)
    result = evaluate(run, baseline, project.config.gate)
    # The project's classifier has scored the baseline, and the run too if that was scored again.
    warnings = [
        *dict.fromkeys((*warnings, *project.classifier.warnings())),
        *examiner.warnings(run),
    ]
    result = replace(result, warnings=(*result.warnings, *warnings, *remarks_on(run)))
    if _changes_the_record(folder, result):
        folder.keep_first_decision(folder)
    folder.write_result(result)
    write_reports(folder, run, result)
    return GatedRun(folder, run, result)


def _changes_the_record(folder: RunFolder, result: Result) -> bool:
    try:
        stored = folder.read_result()
    except InputError:  # not gated before, or past reading
        return False
    return (stored.decision, stored.comparisons) != (result.decision, result.comparisons)


def store_run(folder: RunFolder, run: Run) -> None:
    folder.write_observations(run.observations)
    # Last, so that a run is never marked finished before its replies are stored.
    folder.write_manifest(run.manifest)


def conclude_run(
    project: Project,
    folder: RunFolder,
    *,
    judged: Collection[str],
    faults: Sequence[str],
    interrupted: bool,
    warnings: Sequence[str] = (),
) -> GatedRun:
    """`judged` holds the prompts whose every reply went through the spec."""
    run = folder.read()
    unjudged = [prompt_id for prompt_id in run.manifest.planned if prompt_id not in judged]
    if unjudged and not faults and not interrupted:
        faults = [
            f"The spec recorded no answer for {counted(len(unjudged), 'planned prompt')}, such as "
            f"'{one_line(unjudged[0])}'. See why those tests failed, were skipped or did not run, "
            "then finish with: pytest --refusal-resume"
        ]
    manifest = replace(
        run.manifest,
        finished=None if interrupted else datetime.now(UTC),
        faults=(*run.manifest.faults, *faults),
    )
    run = Run(manifest, run.observations)
    if interrupted:  # xdist's workers may still be adding replies, which a rewrite would lose
        folder.write_manifest(manifest)
    else:
        store_run(folder, run)
    judge_warnings = Classifier(project.config, shared_dir=folder.scratch).warnings()
    gated = gate_run(project, folder, run, (*warnings, *project.corpus.warnings, *judge_warnings))
    if not interrupted:
        shutil.rmtree(folder.scratch, ignore_errors=True)
    return gated


@collector_paused()
def regate(project: Project, names: Sequence[str]) -> GatedRun:
    """Gate stored runs again. Merging and re-scoring write a copy, and keep the run's date."""
    runs = project.config.path(project.config.runs)
    sources = _named_runs(runs, names)
    for source in sources:
        require_ended(source)
    if len(sources) > 1 or sources[0].read_manifest().scope is Scope.SHARD:
        source = _merged(runs, sources)
    else:
        source = sources[0]
    run = source.read()
    stale = _staleness(project, run.manifest)
    if run.manifest.fingerprints.get("classifier") == project.classifier.fingerprint:
        return gate_run(project, source, run, stale)
    run = _rescored(project, run)
    folder = rescored_folder(runs, run.manifest.id)
    folder.keep_first_decision(source)
    if folder.path.resolve() != source.path.resolve():
        copy_evidence([source], folder)
    store_run(folder, run)
    return gate_run(project, folder, run, stale)


def _staleness(project: Project, manifest: Manifest) -> list[str]:
    config, corpus = project.config, None
    with suppress(InputError):  # a stored run can be gated without its corpus
        corpus = project.corpus.fingerprint
    warnings = stale_run(
        manifest,
        now=datetime.now(UTC),
        fresh_hours=config.resume_within_hours,
        corpus=corpus,
        build={str(key): str(value) for key, value in config.build.items() if value is not None},
        target=public_url(config.base_url) if config.base_url else None,
    )
    return list(warnings)


def require_ended(folder: RunFolder) -> None:
    if folder.is_live():
        raise BrokenRunError(f"Run {folder.path.name} is still going. Wait for it to end.")


def _named_runs(runs: Path, names: Sequence[str]) -> list[RunFolder]:
    if not names:
        return [find_run(runs)]
    found = []
    for name in names:
        inside = runs_inside(Path(name))
        found += inside if len(inside) > 1 else [find_run(runs, name)]
    return found


def _merged(runs: Path, shards: Sequence[RunFolder]) -> RunFolder:
    """The shards as one stored run, named after the last so that it sorts where they were asked."""
    folder = derived_folder(runs, max(shard.read_manifest().id for shard in shards), "merged")
    run = merge_shards(shards, folder.path.name)
    if folder.manifest_file.exists():
        stored = find_run(runs, folder.path.name)
        was, now = stored.read_manifest(), run.manifest
        resumed_since = was.finished and now.finished and was.finished > now.finished
        if was.started == now.started and (resumed_since or was.finished == now.finished):
            return stored
        for outdated in {stored.path, folder.path.resolve()}:
            with disk_errors(outdated):
                shutil.rmtree(outdated)
    copy_evidence(shards, folder)
    store_run(folder, run)
    return folder


def _rescored(project: Project, run: Run) -> Run:
    run = rescore(run, project.classifier)
    others = (one for one in run.manifest.faults if one not in run.manifest.known_reply_faults)
    known = check_known_replies(project.classifier, project.config)
    manifest = replace(run.manifest, faults=(*others, *known), known_reply_faults=known)
    return Run(manifest, run.observations)
