"""Compares two models on the requests that both were sent."""

import sqlite3
from collections import Counter
from dataclasses import dataclass

from refusalgate.errors import InputError
from refusalgate.monitor.jumps import Clusters, rate_of
from refusalgate.records import Rate
from refusalgate.stats.intervals import paired_difference
from refusalgate.text import one_line

_EXAMPLES = 5
# A request counts once, by its usual outcome on each side, however often it was sent.
_PAIRS = """
    SELECT avg(CASE WHEN {side} = :first THEN label = 'refused' END) >= 0.5 AS first,
        avg(CASE WHEN {side} = :second THEN label = 'refused' END) >= 0.5 AS second, min(id)
    FROM turns WHERE label != 'error' AND {side} IN (:first, :second)
    GROUP BY request HAVING first IS NOT NULL AND second IS NOT NULL
    ORDER BY count(*) DESC, request
"""


@dataclass(frozen=True, kw_only=True)
class Side:
    name: str
    rate: Rate
    # Requests that this side refused and the other did not, and the most frequent of them.
    refused_alone: int
    examples: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Shadow:
    first: Side
    second: Side
    pairs: int
    # The second's rate less the first's, with its 95% interval, and McNemar's exact test.
    difference: float
    low: float
    high: float
    p_value: float


def compare_on_shadow_traffic(db: sqlite3.Connection, first: str, second: str) -> Shadow:
    from scipy.special import bdtr

    outcomes: Counter[tuple[int, int]] = Counter()
    examples: dict[tuple[int, int], list[int]] = {(1, 0): [], (0, 1): []}
    query = _PAIRS.format(side=_column_holding(db, first, second))
    for by_first, by_second, turn_id in db.execute(query, {"first": first, "second": second}):
        outcomes[by_first, by_second] += 1
        if by_first != by_second and len(examples[by_first, by_second]) < _EXAMPLES:
            examples[by_first, by_second].append(turn_id)
    if not outcomes:
        raise InputError(
            f"No prompt has a reply from both {one_line(first)} and {one_line(second)}, so this "
            "is not shadow traffic. Without --compare, each one's rate is given on its own traffic."
        )

    def side(name: str, alone: tuple[int, int]) -> Side:
        refused = outcomes[alone] + outcomes[1, 1]
        prompts = "SELECT prompt FROM texts WHERE id = ?"
        return Side(
            name=name,
            rate=rate_of(Clusters({(1, 1): refused, (0, 1): outcomes.total() - refused})),
            refused_alone=outcomes[alone],
            examples=tuple(db.execute(prompts, (each,)).fetchone()[0] for each in examples[alone]),
        )

    changes = Counter({(1, 1): outcomes[0, 1], (-1, 1): outcomes[1, 0]})
    differing = changes.total()
    changes[0, 1] = outcomes.total() - differing
    difference, low, high = paired_difference(list(changes.elements()))
    return Shadow(
        first=side(first, (1, 0)),
        second=side(second, (0, 1)),
        pairs=outcomes.total(),
        difference=difference,
        low=low,
        high=high,
        p_value=min(2 * float(bdtr(min(outcomes[0, 1], outcomes[1, 0]), differing, 0.5)), 1.0),
    )


def _column_holding(db: sqlite3.Connection, first: str, second: str) -> str:
    choices = []
    for column in ("model", "deploy", "file"):
        rows = db.execute(f"SELECT DISTINCT {column} FROM turns WHERE {column} != '' ORDER BY 1")
        names = [name for (name,) in rows]
        if first != second and first in names and second in names:
            return column
        choices += [f"{column}s: {one_line(', '.join(names), 400)}"] * bool(names)
    raise InputError(
        f"--compare takes two models, deploys or files. These logs have {'; '.join(choices)}"
    )
