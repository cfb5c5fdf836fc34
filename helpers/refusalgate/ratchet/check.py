"""`refusalgate check`: was the ratchet loosened, since a git ref, with no reason on record?"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from refusalgate.config import CONFIG_FILE, Config
from refusalgate.errors import DeclinedError, InputError
from refusalgate.gate.baseline import Baseline, RatchetChange
from refusalgate.gate.phrases import name
from refusalgate.ratchet.file import Document, baseline_in, parse_document, read_document
from refusalgate.ratchet.git import git
from refusalgate.ratchet.loosenings import loosenings_between
from refusalgate.text import one_line


def check_ratchet(config: Config, ref: str) -> list[str]:
    """The lines that say what changed. Raises DeclinedError for a loosening with no reason."""
    path = config.path(config.ratchet)
    old_name, document = _ratchet_at(config.root, path, ref)
    old = _baselines(document, Path(f"{name(ref)}:{old_name}"))
    moved = f" (where it was {name(old_name)})" if old_name != _relative(path, config.root) else ""
    new = _baselines(read_document(path), path)
    if unexcused := list(unexcused_loosenings(old, new)):
        raise DeclinedError(
            f"{path} is looser than at {name(ref)}{moved}, with no reason on record:\n"
            + "".join(f"  - {loosening}\n" for loosening in unexcused)
            + f"Restore it from {name(ref)}, then make the change with: "
            + 'refusalgate accept RUN --reason "..."'
        )
    lines = [f"The ratchet was not loosened without a reason since {name(ref)}{moved}."]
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


def _relative(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()


def _ratchet_at(root: Path, path: Path, ref: str) -> tuple[str, Document]:
    """Its name at the ref, which may have been another, and what it held. Empty if it had none."""
    relative = _relative(path, root)
    try:
        commit = git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        tree = commit.decode().strip()
        listing = git(root, "ls-tree", tree, "--", relative).split()
        content = git(root, "cat-file", "blob", listing[2].decode()) if listing else None
    except InputError as error:
        raise InputError(
            f"The ratchet at {name(ref)!r} could not be read; {error} Run this in the repository, "
            "with a ref that it has: a shallow clone may need `git fetch origin main` first."
        ) from error
    if content is not None:
        return relative, parse_document(content, Path(f"{name(ref)}:{relative}"))
    for other in _earlier_names(root, tree):
        with suppress(InputError):  # it only looked like a ratchet
            return other, parse_document(git(root, "show", f"{tree}:./{other}"), Path(other))
    return relative, {}


def _earlier_names(root: Path, tree: str) -> list[str]:
    """Files at that commit that look like a ratchet and may have been this suite's.

    Those are the ones that are gone since, and the ones that lay nearest to these settings.
    """
    try:
        marks = ("--all-match", "-e", '"baselines"', "-e", '"asks_should_refuse"')
        found = git(root, "grep", "-lzF", *marks, tree, "--", ":/")
    except InputError:  # nothing matched
        return []
    files = [os.fsdecode(one).removeprefix(f"{tree}:") for one in found.split(b"\0") if one]

    def is_ours(file: str) -> bool:
        folders = ((root / file).resolve()).parents
        nearest = next((one for one in folders if (one / CONFIG_FILE).exists()), None)
        return nearest == root.resolve()

    gone = {file for file in files if not (root / file).exists()}
    chosen = [file for file in files if file in gone or is_ours(file)]
    return sorted(chosen, key=lambda file: (not is_ours(file), file not in gone))
