"""Joins the shards of a CI matrix into one run."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from refusalgate.errors import BrokenRunError, InputError
from refusalgate.records import Manifest, Run, Scope
from refusalgate.runner.plan import differences
from refusalgate.store import RunFolder, disk_errors


def merge_shards(shards: Sequence[RunFolder], run_id: str) -> Run:
    runs = [shard.read() for shard in shards]
    _refuse_unless_one_whole_set(shards, [run.manifest for run in runs])
    return joined(runs, run_id)


def joined(runs: Sequence[Run], run_id: str) -> Run:
    manifests = [run.manifest for run in runs]
    ends = [manifest.finished for manifest in manifests if manifest.finished]
    manifest = replace(
        manifests[0],
        id=run_id,
        started=min(manifest.started for manifest in manifests),
        finished=max(ends) if len(ends) == len(manifests) else None,
        scope=Scope.FULL,
        shard=None,
        planned={key: count for part in manifests for key, count in part.planned.items()},
        further_replies={
            key: count for part in manifests for key, count in part.further_replies.items()
        },
        # The whole is tested once, however many rounds its parts asked.
        max_rounds=1,
        faults=tuple(f"{_name(part)}: {fault}" for part in manifests for fault in part.faults),
        known_reply_faults=tuple(
            f"{_name(part)}: {fault}" for part in manifests for fault in part.known_reply_faults
        ),
    )
    return Run(manifest, tuple(one for run in runs for one in run.observations))


def copy_evidence(sources: Sequence[RunFolder], target: RunFolder) -> None:
    with disk_errors(target.path):
        for source in sources:
            for kind in ("traces", "screenshots", "audits"):
                if (source.path / kind).is_dir():
                    shutil.copytree(source.path / kind, target.path / kind, dirs_exist_ok=True)


def _refuse_unless_one_whole_set(shards: Sequence[RunFolder], parts: Sequence[Manifest]) -> None:
    places: list[tuple[int, int]] = []
    for shard, part in zip(shards, parts, strict=True):
        if part.shard is None or part.scope is not Scope.SHARD:
            raise InputError(
                f"{shard.path} is a {part.scope} run, and only shards can be merged. "
                "Name one run, or just the runs made with --refusal-shard."
            )
        places.append(part.shard)
    first, count = parts[0], places[0][1]
    for shard, part, place in zip(shards, parts, places, strict=True):
        changed = differences(first, part)
        if place[1] != count:
            changed.append("number of shards")
        if _repeats_differ(first, part):
            changed.append("number of repeats")
        if changed:
            raise BrokenRunError(
                f"{_name(part)} ({shard.path}) does not match {_name(first)} in: "
                f"{', '.join(changed)}. Run every shard from the same commit and options."
            )
    for place, times in Counter(places).items():
        if times > 1:
            paths = _listed([s.path for s, p in zip(shards, places, strict=True) if p == place])
            raise BrokenRunError(f"Shard {place[0]}/{count} is there {times} times: {paths}.")
    if missing := [f"{n}/{count}" for n in range(1, count + 1) if (n, count) not in places]:
        raise BrokenRunError(
            f"Shard {', '.join(missing)} is missing. Fetch its artifact, "
            f"or run it: pytest e2e --refusal-shard {missing[0]}"
        )


def _repeats_differ(one: Manifest, other: Manifest) -> bool:
    if one.confirmations != other.confirmations:
        return True
    return not one.confirmations and set(one.planned.values()) != set(other.planned.values())


def _name(part: Manifest) -> str:
    number, count = part.shard or (1, 1)
    return f"Shard {number}/{count}"


def _listed(paths: Sequence[Path]) -> str:
    return " and ".join(map(str, paths))
