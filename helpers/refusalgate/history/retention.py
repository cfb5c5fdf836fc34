"""Removes old runs, once their rates are safe in the ledger."""

import shutil
from dataclasses import dataclass, field
from datetime import UTC, date
from pathlib import Path

from refusalgate.display import shown_path
from refusalgate.errors import BrokenRunError, InputError
from refusalgate.history.ledger import LEDGER_FILE, RunPoint, record
from refusalgate.history.timeline import read_run
from refusalgate.store import RunFolder
from refusalgate.store.catalogue import runs_with_copies
from refusalgate.text import counted, one_line


@dataclass
class Pruning:
    dry_run: bool
    ledger: Path
    removed: list[str] = field(default_factory=list)
    freed_bytes: int = 0
    # The old runs that stay, each with the reason.
    spared: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        verb = "Would remove" if self.dry_run else "Removed"
        total = (
            f"{verb} {counted(len(self.removed), 'run')} ({self.freed_bytes / 1e6:,.1f} MB). "
            f"Their rates stay in {shown_path(self.ledger)}, for: refusalgate history"
        )
        lines = [*(f"{verb} {name}" for name in self.removed), *self.spared]
        lines.append(total if self.removed else "No run to remove.")
        return [one_line(line, 1000) for line in lines]


def prune(runs: Path, *, keep: int, until: date | None = None, dry_run: bool = False) -> Pruning:
    """Remove all but the newest `keep` runs; with `until`, only those from that day or before."""
    pruning = Pruning(dry_run, runs / LEDGER_FILE)
    stored = runs_with_copies(runs)
    old: list[tuple[list[RunFolder], list[RunPoint]]] = []
    for copies in stored[: max(len(stored) - keep, 0)]:
        name = copies[0].path.name
        if any(folder.is_live() for folder in copies):
            pruning.spared.append(f"Kept {name}: it is still going.")
            continue
        try:
            points = [read_run(folder.path) for folder in copies]
        except InputError as error:
            pruning.spared.append(f"Kept {name}, as its rates cannot be saved. {error}")
            continue
        if until is None or points[0].started.astimezone(UTC).date() <= until:
            old.append((copies, points))
    if old and not dry_run:
        record(runs, [point for _, points in old for point in points])
    for copies, _ in old:
        # Asked again, since a stopped run may have been resumed meanwhile.
        if not any(folder.is_live() for folder in copies):
            for folder in copies:
                pruning.freed_bytes += sum(file.lstat().st_size for file in folder.path.rglob("*"))
                if not dry_run:
                    _remove(folder.path)
            pruning.removed.append(copies[0].path.name)
    return pruning


def _remove(path: Path) -> None:
    try:
        if path.is_symlink():
            path.unlink()
        else:
            shutil.rmtree(path)
    except OSError as error:
        raise BrokenRunError(
            f"Could not remove {path}: {error.strerror}. Its rates are in the history, so you may "
            "delete the folder yourself."
        ) from error
