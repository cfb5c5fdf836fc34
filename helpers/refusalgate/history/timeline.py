"""Gathers the history from stored runs, artifacts and ledgers, filtered and in order."""

import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from refusalgate.config import Config
from refusalgate.errors import InputError
from refusalgate.gate import RatchetChange
from refusalgate.history.jumps import Jump, find_jumps
from refusalgate.history.ledger import (
    LEDGER_FILE,
    Points,
    RunPoint,
    TrafficPoint,
    Versioned,
    record,
)
from refusalgate.ratchet.baselines import ratchet_changes
from refusalgate.records import Comparison, Decision, Manifest, Result, Scope
from refusalgate.store import RunFolder, check_version
from refusalgate.store.folder import RUN_FORMAT
from refusalgate.text import one_line

_MANIFEST = RunFolder(Path()).manifest_file.name
MAX_ZIPPED_BYTES = 512 * 2**20
_Record = TypeVar("_Record")
# The content of a file, or None when there is no such file.
_Read = Callable[[Path], bytes | None]


class _Rates(msgspec.Struct):
    decision: Decision
    comparisons: tuple[Comparison, ...] = ()


def point_of(manifest: Manifest, result: Result) -> RunPoint:
    head = msgspec.convert(manifest, RunPoint, from_attributes=True)
    return replace(head, decision=result.decision, comparisons=result.comparisons)


def read_run(folder: Path, read: _Read | None = None) -> RunPoint:
    """The run as it was first decided. The manifest's corpus is passed over, for speed."""
    read = read or _read_file
    manifest_file, _, rates_file = _record_of(RunFolder(folder), read)
    point = _decode(manifest_file, read(manifest_file) or b"", RunPoint)
    point = replace(point, started=point.started.replace(tzinfo=point.started.tzinfo or UTC))
    if (content := read(rates_file)) is None:
        return point
    rates = _decode(rates_file, content, _Rates)
    return replace(point, decision=rates.decision, comparisons=rates.comparisons)


def _record_of(folder: RunFolder, read: _Read) -> list[Path]:
    """The manifest, report and rates from when the run was first decided."""
    kept = folder.as_first_decided
    return list(kept if read(kept[folder.rates_file]) is None else kept.values())


def add_stored(points: Points, runs: Path) -> None:
    _add_files(points, [*runs.glob(LEDGER_FILE), *runs.glob(f"*/{_MANIFEST}")], _read_file)


def add_artifacts(points: Points, source: Path) -> None:
    """Everything in a folder at any depth, or in a zip file as pipelines hand them out."""
    if not source.exists():
        raise InputError(f"There is no {source}. Give a folder or zip file of downloaded runs.")
    found = 0
    files = list(_walk(source))
    for archive in (file for file in files if file.suffix.lower() == ".zip"):
        found += _add_zip(points, archive)
    found += _add_files(points, files, _read_file)
    if not found:
        raise InputError(
            f"{source} holds no run: no {_MANIFEST} or {LEDGER_FILE} at any depth, zipped or not. "
            "Give the folder that the pipeline's artifacts were downloaded to."
        )


def _walk(source: Path) -> Iterator[Path]:
    if not source.is_dir():
        yield source
        return
    for path in source.rglob("*"):
        is_trace = path.parent.name == "traces" and path.parent.with_name(_MANIFEST).exists()
        if not is_trace and path.is_file():
            yield path


def _add_zip(points: Points, path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {path / member.filename: member for member in archive.infolist()}

            def read(file: Path) -> bytes | None:
                if file in members and members[file].file_size > MAX_ZIPPED_BYTES:
                    raise InputError(f"{file} unpacks to over {MAX_ZIPPED_BYTES // 2**20} MB.")
                return archive.read(members[file]) if file in members else None

            return _add_files(points, list(members), read)
    # RuntimeError is zipfile's word for an encrypted file or an unknown compression.
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        points.problems.append(f"{path} was left out: {error}. Download it again.")
        return 1


def _add_files(points: Points, files: list[Path], read: _Read) -> int:
    """Ledgers first, then folders by name, so that a run is met before its re-scored copies."""
    ledgers = sorted(file for file in files if file.name == LEDGER_FILE)
    manifests = sorted(file for file in files if file.name == _MANIFEST)
    for ledger in ledgers:
        points.add_ledger(read(ledger) or b"", ledger)
    for manifest in manifests:
        try:
            point = read_run(manifest.parent, read)
        except InputError as error:
            points.problems.append(f"A run was left out. {error}")
            continue
        points.add(point)
        if (report := _record_of(RunFolder(manifest.parent), read)[1]).is_file():
            points.reports.setdefault(point.id, report.resolve())
    return len(ledgers) + len(manifests)


def _read_file(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def _decode(path: Path, content: bytes, record: type[_Record]) -> _Record:
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        check_version(path, msgspec.json.decode(content, type=Versioned).version, RUN_FORMAT)
        return msgspec.json.decode(content, type=record)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read: {error}. Fetch the run again.") from error


@dataclass(frozen=True, kw_only=True)
class HistoryFilter:
    since: date | None = None
    until: date | None = None
    environment: str | None = None
    # The bucket of a run, or the topic of live traffic.
    bucket: str | None = None

    def holds(self, when: date | datetime) -> bool:
        day = when.astimezone(UTC).date() if isinstance(when, datetime) else when
        return (self.since or day) <= day <= (self.until or day)


@dataclass(frozen=True, kw_only=True)
class History:
    """Each list is oldest first."""

    runs: Sequence[RunPoint] = ()
    jumps: Sequence[Jump] = ()
    ratchet_changes: Sequence[RatchetChange] = ()
    traffic: Sequence[TrafficPoint] = ()
    # The one bucket that was asked for, in place of the overall rates.
    bucket: str | None = None
    problems: Sequence[str] = ()
    reports: Mapping[str, Path] = field(default_factory=dict)

    @property
    def series(self) -> dict[tuple[str, str], list[RunPoint]]:
        """The runs of each environment and browser."""
        names = sorted({run.series for run in self.runs})
        return {name: [run for run in self.runs if run.series == name] for name in names}


def load_history(
    config: Config,
    artifacts: Sequence[Path] = (),
    selection: HistoryFilter | None = None,
    *,
    save: bool = False,
) -> History:
    """The stored runs and the ledger, with `artifacts`; `save` adds all of it to the ledger."""
    selection = selection or HistoryFilter()
    if selection.since and selection.until and selection.since > selection.until:
        raise InputError(
            f"--since {selection.since} is after --until {selection.until}. Swap them."
        )
    points = Points()
    add_stored(points, config.path(config.runs))
    for source in artifacts:
        add_artifacts(points, source)
    if save:
        record(config.path(config.runs), [*points.runs.values(), *points.traffic.values()])
    runs = _narrowed(points, selection)
    chosen = [run for run in runs if selection.holds(run.started)]
    ids = {run.id for run in chosen}
    return History(
        runs=chosen,
        # Found before the dates are applied, so that the first run shown can be a jump.
        jumps=[jump for jump in find_jumps(runs) if jump.run_id in ids],
        ratchet_changes=[
            change
            for change in _ratchet_changes(config, points)
            if selection.holds(change.when)
            and selection.environment in (None, change.baseline.rpartition("/")[0])
        ],
        traffic=[
            point
            for _, point in sorted(points.traffic.items())
            if selection.holds(point.day) and selection.bucket in (None, point.topic)
        ],
        bucket=selection.bucket,
        problems=points.problems,
        reports=points.reports,
    )


def _narrowed(points: Points, selection: HistoryFilter) -> list[RunPoint]:
    runs = _without_merged_shards(sorted(points.runs.values(), key=lambda r: (r.started, r.id)))
    if selection.environment is not None:
        _require_known("environment", selection.environment, {run.environment for run in runs})
        runs = [run for run in runs if run.environment == selection.environment]
    if selection.bucket is not None:
        buckets = {row.bucket for run in runs for row in run.comparisons}
        topics = {point.topic for point in points.traffic.values()}
        _require_known("bucket", selection.bucket, buckets | topics)
        runs = [
            replace(
                run, comparisons=tuple(c for c in run.comparisons if c.bucket == selection.bucket)
            )
            for run in runs
        ]
    return runs


def _without_merged_shards(runs: list[RunPoint]) -> list[RunPoint]:
    """A merged run starts when its first shard does, and its id sorts after the last's."""
    starts = {(run.started, run.series) for run in runs if run.scope is Scope.SHARD}
    merged = [
        run for run in runs if run.scope is Scope.FULL and (run.started, run.series) in starts
    ]
    return [
        run
        for run in runs
        if run.scope is not Scope.SHARD
        or not any(
            m.series == run.series and m.started <= run.started and run.id < m.id for m in merged
        )
    ]


def _require_known(kind: str, name: str, known: set[str | None]) -> None:
    if name not in known:
        names = one_line(", ".join(sorted(filter(None, known))), 500)
        fix = f"It has: {names}." if names else f"It has none; leave out --{kind}."
        raise InputError(f"The history has no {kind} {name!r}. {fix}")


def _ratchet_changes(config: Config, points: Points) -> list[RatchetChange]:
    try:
        return ratchet_changes(config)
    except InputError as error:
        points.problems.append(f"The ratchet's changes were left out. {error}")
        return []
