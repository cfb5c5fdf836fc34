"""`refusalgate check`: was the ratchet loosened, since a git ref, with no reason on record?"""

import os
from collections.abc import Iterator
from pathlib import Path

from refusalgate.config import Config
from refusalgate.errors import DeclinedError, InputError
from refusalgate.gate.baseline import Baseline, RatchetChange
from refusalgate.gate.phrases import ACCEPT_WITH_REASON, name
from refusalgate.ratchet.file import Document, baseline_in, parse_document, read_document
from refusalgate.ratchet.git import git
from refusalgate.ratchet.loosenings import loosenings_between
from refusalgate.text import one_line


def check_ratchet(config: Config, ref: str) -> list[str]:
    """The lines that say what changed. Raises DeclinedError for a loosening with no reason."""
    path = config.path(config.ratchet)
    old = _baselines(_document_at(config.root, path, ref), Path(f"{name(ref)}:{path.name}"))
    new = _baselines(read_document(path), path)
    if unexcused := list(unexcused_loosenings(old, new)):
        raise DeclinedError(
            f"{path} is looser than at {name(ref)}, with no reason on record:\n"
            + "".join(f"  - {loosening}\n" for loosening in unexcused)
            + f"Restore it from {name(ref)}, then make the change with: {ACCEPT_WITH_REASON}"
        )
    lines = [f"The ratchet was not loosened without a reason since {name(ref)}."]
    if not old:
        lines = [f"{name(ref)} has no {config.ratchet}, so there is nothing to compare with."]
    for change in _new_changes(old, new):
        reason = f" Reason: {one_line(change.reason, 500)}" if change.reason else ""
        what = f"{name(change.baseline)}, by {name(change.who)}: {one_line(change.summary, 500)}"
        lines.append(f"  {change.when:%Y-%m-%d} {what}.{reason}")
    lines += [
        f"{name(key)} was changed by hand, and the gate will not pass against it."
        for key, baseline in new.items()
        if baseline.edited_by_hand
    ]
    return lines


def unexcused_loosenings(old: dict[str, Baseline], new: dict[str, Baseline]) -> Iterator[str]:
    changes = _new_changes(old, new)
    for key, was in old.items():
        now = new.get(key)
        if now is None:
            if not any(change.reason for change in changes):
                yield f"{name(key)}: the baseline was removed"
        elif not _vouched_for(was, now, [change for change in changes if change.baseline == key]):
            how = " (edited by hand)" if now.edited_by_hand else ""
            yield from (f"{name(key)}{how}: {change}" for change in loosenings_between(was, now))


def _vouched_for(was: Baseline, now: Baseline, changes: list[RatchetChange]) -> bool:
    """`accept` asks for a reason where one is due, so an unbroken line of accepts is enough."""
    if now.edited_by_hand or not changes:
        return False
    return now.history[: len(was.history)] == was.history or any(one.reason for one in changes)


def _new_changes(old: dict[str, Baseline], new: dict[str, Baseline]) -> list[RatchetChange]:
    known = {change for baseline in old.values() for change in baseline.history}
    return [change for one in new.values() for change in one.history if change not in known]


def _baselines(document: Document, path: Path) -> dict[str, Baseline]:
    return {key: baseline_in(document, key, path) for key in document}


def _document_at(root: Path, path: Path, ref: str) -> Document:
    relative = Path(os.path.relpath(path, root)).as_posix()
    try:
        commit = git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        listing = git(root, "ls-tree", commit.decode().strip(), "--", relative).split()
        content = git(root, "cat-file", "blob", listing[2].decode()) if listing else None
    except InputError as error:
        raise InputError(
            f"The ratchet at {name(ref)!r} could not be read; {error} Run this in the repository, "
            "with a ref that it has: a shallow clone may need `git fetch origin main` first."
        ) from error
    return {} if content is None else parse_document(content, Path(f"{name(ref)}:{relative}"))
