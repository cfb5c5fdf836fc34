"""Concludes a stored run: gates it, and writes its rates and reports. Needs no browser."""

import os
import shutil
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from refusalgate.errors import BrokenRunError
from refusalgate.gate import evaluate
from refusalgate.history.prometheus import prometheus_text
from refusalgate.history.timeline import point_of
from refusalgate.records import FinishSignal, Result, Run, Scope
from refusalgate.report.exports import write_tables
from refusalgate.report.findings import Findings, collector_paused
from refusalgate.report.markdown import markdown_summary
from refusalgate.report.page import report_page
from refusalgate.report.triggers import trigger_words
from refusalgate.runner.project import Project
from refusalgate.runner.shards import copy_evidence, merge_shards
from refusalgate.store import RunFolder, find_run, new_run_id, write_atomically
from refusalgate.text import counted, one_line
from refusalgate.verdict import Classifier, check_known_replies, rescore
from refusalgate.verdict.known_replies import ORACLE_MOVED


def remarks_on(run: Run) -> Iterator[str]:
    replies = [observation.reply for observation in run.observations]
    if unknown := Counter(reason for reply in replies for reason in reply.unknown_stop_reasons):
        yield f"The provider gave stop reasons that are not known: {_tallied(unknown)}."
    if quiet := sum(reply.finished_by is FinishSignal.QUIET for reply in replies):
        yield (
            f"{counted(quiet, 'reply', 'replies')} had no finish signal, and ended by a quiet "
            "period, which a longer stall would fool. Name the page's busy signal: UI(busy=...)."
        )
    if retried := Counter(cause for seen in run.observations for cause in seen.retried):
        yield f"Errors that were retried: {_tallied(retried)}."


def _tallied(counts: Counter[str]) -> str:
    return ", ".join(f"{one_line(name, 60)} ({count:,})" for name, count in counts.most_common(8))


_SUMMARY_FILE = "summary.md"


@collector_paused()
def write_reports(folder: RunFolder, run: Run, result: Result) -> None:
    """Write report.html and the exports into the run's folder."""
    findings = Findings(run, result)
    refused_words = trigger_words(findings)
    metrics = prometheus_text([point_of(run.manifest, result)])
    write_atomically(folder.report_file, report_page(findings, refused_words))
    write_atomically(folder.path / _SUMMARY_FILE, markdown_summary(findings, refused_words))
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
    result = evaluate(run, baseline, project.config.gate)
    result = replace(result, warnings=(*result.warnings, *warnings, *remarks_on(run)))
    folder.write_result(result)
    write_reports(folder, run, result)
    return GatedRun(folder, run, result)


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
    gated = gate_run(project, folder, run, (*project.corpus.warnings, *judge_warnings))
    if not interrupted:
        shutil.rmtree(folder.scratch, ignore_errors=True)
    return gated


@collector_paused()
def regate(project: Project, names: Sequence[str]) -> GatedRun:
    """Merging or re-scoring makes a new run, so that the stored ones stay as they were."""
    runs = project.config.path(project.config.runs)
    sources = _named_runs(runs, names)
    for source in sources:
        if source.is_live():
            raise BrokenRunError(f"Run {source.path.name} is still going. Wait for it to end.")
    new_id = new_run_id()
    merging = len(sources) > 1 or sources[0].read_manifest().scope is Scope.SHARD
    run = merge_shards(sources, new_id) if merging else sources[0].read()
    if run.manifest.fingerprints.get("classifier") != project.classifier.fingerprint:
        run = _rescored(project, run, new_id)
    elif not merging:
        return gate_run(project, sources[0], run)
    folder = RunFolder(runs / new_id)
    copy_evidence(sources, folder)
    store_run(folder, run)
    return gate_run(project, folder, run, project.classifier.warnings())


def _named_runs(runs: Path, names: Sequence[str]) -> list[RunFolder]:
    if not names:
        return [find_run(runs)]
    found = []
    for name in names:
        inside = sorted(Path(name).rglob("run.json")) if Path(name).is_dir() else []
        found += [RunFolder(file.parent.resolve()) for file in inside] or [find_run(runs, name)]
    return found


def _rescored(project: Project, run: Run, new_id: str) -> Run:
    run = rescore(run, project.classifier)
    faults = [fault for fault in run.manifest.faults if not fault.startswith(ORACLE_MOVED)]
    faults += check_known_replies(project.classifier, project.config)
    return Run(replace(run.manifest, id=new_id, faults=tuple(faults)), run.observations)
