"""Finds the runs at which a rate jumped, and what had changed since the full run before."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from refusalgate.history.ledger import RunPoint
from refusalgate.records import Comparison, Measure, Rate


@dataclass(frozen=True)
class Move:
    measure: Measure
    bucket: str | None
    before: Rate
    after: Rate

    @property
    def worse(self) -> bool:
        return self.after.value > self.before.value


@dataclass(frozen=True, kw_only=True)
class Jump:
    run_id: str
    previous_run_id: str
    deploy: str
    # Other deploys that only smoke, partial or broken runs saw in between: suspects as well.
    deploys_between: tuple[str, ...]
    # Each key of the declared build that changed, with its old and new value.
    build_changes: dict[str, tuple[str | None, str | None]]
    suite_changes: tuple[str, ...]
    moves: tuple[Move, ...]


def find_jumps(runs: Sequence[RunPoint]) -> list[Jump]:
    """`runs` is oldest first. Each environment and browser is compared only with itself."""
    jumps = []
    last_full: dict[tuple[str, str], RunPoint] = {}
    between: dict[tuple[str, str], list[str]] = {}
    for run in runs:
        if not run.is_full:
            between.setdefault(run.series, []).append(run.deploy)
            continue
        before, seen = last_full.get(run.series), between.pop(run.series, [])
        if before and (moves := tuple(_moves(before, run))):
            jumps.append(_jump(before, run, seen, moves))
        last_full[run.series] = run
    return jumps


def _jump(before: RunPoint, run: RunPoint, seen: list[str], moves: tuple[Move, ...]) -> Jump:
    values = {key: (before.build.get(key), run.build.get(key)) for key in before.build | run.build}
    return Jump(
        run_id=run.id,
        previous_run_id=before.id,
        deploy=run.deploy,
        deploys_between=tuple(
            deploy
            for deploy in dict.fromkeys(seen)
            if deploy not in ("", before.deploy, run.deploy)
        ),
        build_changes={key: (old, new) for key, (old, new) in values.items() if old != new},
        suite_changes=tuple(
            name for name, value in _suite(run).items() if value != _suite(before)[name]
        ),
        moves=moves,
    )


def _suite(run: RunPoint) -> dict[str, str | None]:
    """What can move a rate while the assistant stays the same."""
    host = run.target.partition("//")[2].partition("/")[0].partition(":")[0]
    fingerprints = {name: run.fingerprints.get(name) for name in ("corpus", "classifier", "ui")}
    return {**fingerprints, "target": host}


def _moves(before: RunPoint, run: RunPoint) -> Iterator[Move]:
    earlier = {(row.measure, row.bucket): row for row in before.comparisons}
    for row in run.comparisons:
        old = earlier.get((row.measure, row.bucket))
        if old and old.rate and row.rate:
            apart = row.rate.low > old.rate.high or row.rate.high < old.rate.low
            if apart or _crossed_the_gate(old, row):
                yield Move(row.measure, row.bucket, old.rate, row.rate)


def _crossed_the_gate(old: Comparison, new: Comparison) -> bool:
    """The gate pairs prompts, so it sees shifts that leave the two intervals overlapping."""
    if old.rate is None or new.rate is None or old.failed == new.failed:
        return False
    if new.failed:
        return new.rate.value > old.rate.value
    # Back within the budget that it had broken, and not merely accepted at its new level.
    return old.budget is not None and new.rate.value <= old.budget < old.rate.value
