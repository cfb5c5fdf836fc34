"""Lists the stored runs in the order they were asked, and finds one by name."""

import re
from collections.abc import Hashable, Iterable
from datetime import datetime
from pathlib import Path

import msgspec

from refusalgate.errors import InputError
from refusalgate.store.folder import RunFolder


class _Head(msgspec.Struct):
    """The little of a manifest that tells one run from another. Its corpus is not decoded."""

    id: str
    started: datetime
    finished: datetime | None = None
    shard: tuple[int, int] | None = None
    browser: str = "chromium"
    environment: str | None = None

    @property
    def ended(self) -> float:
        return self.finished.timestamp() if self.finished else 0


def list_runs(runs: Path) -> list[RunFolder]:
    """Oldest first. A re-scored copy comes straight after its run, whenever it was made."""
    return [folder for copies in runs_with_copies(runs) for folder in copies]


def runs_with_copies(runs: Path) -> list[list[RunFolder]]:
    """For each run, oldest first: its folder, then those of its re-scored copies."""
    return _grouped(runs.glob("*/run.json"))


def runs_inside(folder: Path) -> list[RunFolder]:
    """The runs at any depth in a folder, each in its newest scoring."""
    return [copies[-1] for copies in _grouped(folder.resolve().rglob("run.json"))]


def rescored_folder(runs: Path, run_id: str) -> RunFolder:
    """Where a run's one re-scored copy goes. The name sorts straight after the run's own."""
    return derived_folder(runs, run_id, "rescored")


def derived_folder(runs: Path, run_id: str, how: str) -> RunFolder:
    # The id of a downloaded run must not lead out of the folder.
    return RunFolder(runs / re.sub(r"[^\w-]", "-", f"{run_id}-{how}"))


def find_run(runs: Path, name: str | None = None) -> RunFolder:
    """A run by id or folder, such as a downloaded artifact; the latest when there is no name.

    A run that has been re-scored is found in its re-scored copy.
    """
    if name is None:
        if stored := list_runs(runs):
            return stored[-1]
        raise InputError(f"There is no stored run in {runs}. Make one with: pytest e2e")
    named = _named(runs, name)
    if head := _head(named):
        copy = rescored_folder(runs.resolve(), head.id)
        copied = _head(copy)
        # A run that was resumed after its copy was made has replies that the copy lacks.
        if copied and copied.started == head.started and copied.ended >= head.ended:
            return copy
    return named


def _named(runs: Path, name: str) -> RunFolder:
    manifest_folder = [Path(name).parent] if Path(name).name == "run.json" else []
    for path in (runs / name, Path(name), *manifest_folder, rescored_folder(runs, name).path):
        if RunFolder(path).manifest_file.is_file():
            return RunFolder(path.resolve())
    inside = runs_inside(Path(name))
    if len(inside) == 1:
        return inside[0]
    if inside:
        raise InputError(
            f"{name} holds {len(inside)} runs. Name one of them, such as {inside[-1].path}"
        )
    raise InputError(f"No run {name!r}. Give an id from {runs}, or a folder that holds run.json.")


def _grouped(manifests: Iterable[Path]) -> list[list[RunFolder]]:
    # Not by id: copies made by earlier releases have an id of their own, from when they were made.
    groups: dict[Hashable, list[RunFolder]] = {}
    for folder in (RunFolder(file.parent) for file in sorted(manifests)):
        head = _head(folder)
        key = (head.started, head.browser, head.environment) if head and not head.shard else folder
        groups.setdefault(key, []).append(folder)
    return list(groups.values())


def _head(folder: RunFolder) -> _Head | None:
    """None for a manifest that cannot be read, which is reported when the run is opened."""
    try:
        return msgspec.json.decode(folder.manifest_file.read_text("utf-8-sig"), type=_Head)
    except (OSError, UnicodeDecodeError, msgspec.DecodeError):
        return None
