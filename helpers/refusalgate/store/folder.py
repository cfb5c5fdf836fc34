"""A run's folder on disk."""

import os
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from filelock import BaseFileLock, FileLock, Timeout

from refusalgate.disk import disk_errors, write_atomically
from refusalgate.errors import InputError
from refusalgate.records import Manifest, Observation, Result, Run
from refusalgate.store.lines import encode_observation
from refusalgate.store.log import ObservationLog
from refusalgate.store.versions import check_version
from refusalgate.text import file_stem

RUN_FORMAT = 1
# Before run.json had `known_reply_faults`, these words alone told those faults from the others.
_OLD_KNOWN_REPLY_MARK = "The oracle moved, not the model"
_Record = TypeVar("_Record")


def new_run_id() -> str:
    """Sorts by time; the random tail keeps runs that start together apart."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}"[:-3] + f"Z-{secrets.token_hex(2)}"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def manifest_file(self) -> Path:
        return self.path / "run.json"

    @property
    def observations_file(self) -> Path:
        return self.path / "observations.jsonl"

    @property
    def rates_file(self) -> Path:
        return self.path / "rates.json"

    @property
    def report_file(self) -> Path:
        return self.path / "report.html"

    @property
    def scratch(self) -> Path:
        """Locks and pacing, shared by the processes of a live run and removed after it."""
        return self.path / ".live"

    @property
    def as_first_decided(self) -> dict[Path, Path]:
        """Each file that gating again rewrites, and where its first version is then kept."""
        files = (self.manifest_file, self.report_file, self.rates_file)
        return {file: file.with_suffix(f".first{file.suffix}") for file in files}

    def keep_first_decision(self, source: "RunFolder") -> None:
        """Keep the decision that `source` was first given, unless one is kept here already."""
        if self.as_first_decided[self.rates_file].exists() or not source.rates_file.exists():
            return
        targets = self.as_first_decided.values()
        for (current, first), target in zip(source.as_first_decided.items(), targets, strict=True):
            if found := next((file for file in (first, current) if file.exists()), None):
                write_atomically(target, found.read_bytes())

    def read_first_result(self) -> Result | None:
        """None unless the run has since been gated again, with another outcome."""
        first = self.as_first_decided[self.rates_file]
        return _read_versioned(first, Result) if first.exists() else None

    def run_lock(self) -> BaseFileLock:
        """Held for as long as the run is going."""
        return FileLock(self.scratch / "run.lock", blocking=False, thread_local=False)

    def is_live(self) -> bool:
        if not self.scratch.exists():
            return False
        try:
            with self.run_lock():
                return False
        except Timeout:
            return True

    def trace_file(self, prompt_id: str, note: str = "") -> Path:
        """The prompt's main trace, or with a `note`, a further one."""
        return self.path / "traces" / f"{file_stem(prompt_id)}{note and '.' + note}.zip"

    def write_manifest(self, manifest: Manifest) -> None:
        _write_versioned(self.manifest_file, msgspec.to_builtins(manifest))

    def read_manifest(self) -> Manifest:
        return _read_versioned(self.manifest_file, Manifest)

    def write_result(self, result: Result) -> None:
        _write_versioned(self.rates_file, msgspec.to_builtins(result))

    def read_result(self) -> Result:
        return _read_versioned(self.rates_file, Result)

    def append(self, observation: Observation) -> None:
        """Safe from several processes at once."""
        with disk_errors(self.observations_file):
            self.scratch.mkdir(parents=True, exist_ok=True)
            with FileLock(self.scratch / "append.lock"), self.observations_file.open("a+b") as file:
                if file.tell():
                    file.seek(-1, os.SEEK_END)
                    if file.read(1) != b"\n":  # a writer died in mid-line
                        file.write(b"\n")
                file.write(encode_observation(observation))

    def write_observations(self, observations: Iterable[Observation]) -> None:
        write_atomically(self.observations_file, b"".join(map(encode_observation, observations)))

    def read_observations(self) -> tuple[Observation, ...]:
        log = ObservationLog(self.observations_file)
        log.read_new_lines()
        return log.everything()

    def read(self) -> Run:
        return Run(self.read_manifest(), self.read_observations())


def _write_versioned(path: Path, fields: dict[str, Any]) -> None:
    encoded = msgspec.json.encode({"version": RUN_FORMAT, **fields})
    write_atomically(path, msgspec.json.format(encoded) + b"\n")


def _read_versioned(path: Path, record: type[_Record]) -> _Record:
    try:
        fields = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, Any])
        check_version(path, fields.get("version"), RUN_FORMAT)
        stored = msgspec.convert(fields, record)
        if isinstance(stored, Manifest) and "known_reply_faults" not in fields:
            known = tuple(one for one in stored.faults if _OLD_KNOWN_REPLY_MARK in one)
            return replace(stored, known_reply_faults=known)
        return stored
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise InputError(
            f"{path} cannot be read: {error}. Fetch the run again, or run the suite again."
        ) from error
