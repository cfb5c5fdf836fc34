"""Exact tests of whether bad replies fall on the later side more often than chance allows.

If nothing changed, a prompt's bad replies are as likely to sit in any of its replies, earlier or
later. So the number on the later side is hypergeometric for each prompt, whatever that prompt's
own chance of a bad reply, and the sum over prompts has a distribution that can be computed.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_NEGLIGIBLE = 1e-30
# Sums of floats that are equal on paper must compare as equal.
ROUNDING = 1e-9

_Chances = NDArray[np.float64]
# The smallest value, and the chance of each value from there up.
_Distribution = tuple[int, _Chances]
# A prompt's bad replies on both sides together, its earlier replies and its later ones.
_Margin = tuple[int, int, int]
_Score = Callable[[_Margin, int], int]
# In the flip test, a p-value above 2 ** -_ORDINARY_BITS scores nothing.
_ORDINARY_BITS, _MOST_SURPRISING = 2.5, 2.0**-12
# Against one earlier reply, five bad ones in a row still have a p-value of 1 in 6.
_ORDINARY_BITS_AGAINST_ONE = 0.5


class Table(NamedTuple):
    """One prompt's replies on both sides."""

    earlier_bad: int
    earlier: int
    later_bad: int
    later: int

    @property
    def informative(self) -> bool:
        """False when every reply is alike, or one side has none."""
        bad = self.earlier_bad + self.later_bad
        return bool(self.earlier and self.later and 0 < bad < self.earlier + self.later)

    @property
    def excess(self) -> float:
        """Later bad replies beyond those expected."""
        bad = self.earlier_bad + self.later_bad
        return self.later_bad - bad * self.later / (self.earlier + self.later)

    @property
    def variance(self) -> float:
        """Of the difference between the two sides' shares, if nothing changed."""
        bad, total = self.earlier_bad + self.later_bad, self.earlier + self.later
        return bad * (total - bad) / ((total - 1) * self.earlier * self.later)

    def reversed(self) -> "Table":
        return Table(self.later_bad, self.later, self.earlier_bad, self.earlier)


@dataclass(frozen=True)
class ExactTest:
    p_value: float
    # Every p-value that the test could have given, in rising order.
    attainable: _Chances
    # The chance of each of them, if nothing changed.
    steps: _Chances


def rise_test(tables: Iterable[Table]) -> ExactTest:
    """Adds up the later bad replies, which suits a slight rise on many prompts."""
    return _test(tables, _count)


def flip_test(tables: Iterable[Table]) -> ExactTest:
    """Adds up how unlikely each prompt's later replies are, which suits a large rise on a few.

    This is Fisher's combination of p-values with its exact distribution. A prompt that did
    nothing unusual scores 0, so many noisy prompts do not drown a few flips.
    """
    return _test(tables, _surprise)


def _test(tables: Iterable[Table], score: _Score) -> ExactTest:
    observed = 0
    margins: Counter[_Margin] = Counter()
    for earlier_bad, earlier, later_bad, later in tables:
        margin = (earlier_bad + later_bad, earlier, later)
        observed += score(margin, later_bad)
        margins[margin] += 1
    total: _Distribution = (0, np.ones(1))
    for margin, times in sorted(margins.items()):
        total = _add(total, _sum_of(margin, times, score))
    smallest, chances = total
    tails = np.minimum(np.cumsum(chances[::-1]), 1.0)
    from_top = min(max(smallest + len(chances) - 1 - observed, 0), len(chances) - 1)
    return ExactTest(float(tails[from_top]), tails, chances[::-1])


def _count(_: _Margin, later_bad: int) -> int:
    return later_bad


@lru_cache(maxsize=4096)
def _surprise(margin: _Margin, later_bad: int) -> int:
    tail = sum(chance for value, chance in _chances(margin).items() if value >= later_bad)
    bits = -math.log2(max(tail, _MOST_SURPRISING))
    _, earlier, _ = margin
    ordinary = _ORDINARY_BITS if earlier > 1 else _ORDINARY_BITS_AGAINST_ONE
    return max(round(2 * (bits - ordinary)), 0)


def adjust(tests: Sequence[ExactTest], weights: Sequence[float]) -> list[float]:
    """For each test, a bound on the chance that any of them looks as strong by luck.

    This is Bonferroni's bound over the p-values that each test can really attain, so a test with
    too little data to fail takes nothing from the others.
    """
    if not tests:
        return []
    pairs = list(zip(tests, weights, strict=True))
    levels = np.concatenate([test.attainable / weight for test, weight in pairs])
    steps = np.concatenate([test.steps for test in tests])
    order = np.argsort(levels)
    spent = np.cumsum(steps[order])
    seen = [test.p_value / weight * (1 + ROUNDING) for test, weight in pairs]
    reached = np.searchsorted(levels[order], seen, side="right") - 1
    return [min(float(chance), 1.0) for chance in spent[reached]]


@lru_cache(maxsize=4096)
def _chances(margin: _Margin) -> dict[int, float]:
    """Of each number of later bad replies."""
    bad, earlier, later = margin
    ways = math.comb(earlier + later, bad)
    values = range(max(0, bad - earlier), min(bad, later) + 1)
    return {k: math.comb(later, k) * math.comb(earlier, bad - k) / ways for k in values}


@lru_cache(maxsize=4096)
def _sum_of(margin: _Margin, times: int, score: _Score) -> _Distribution:
    if times > 1:
        half = times // 2
        return _add(_sum_of(margin, half, score), _sum_of(margin, times - half, score))
    chances = _chances(margin)
    scores = np.array([score(margin, value) for value in chances])
    smallest = int(scores.min())
    return smallest, np.bincount(scores - smallest, list(chances.values())).astype(np.float64)


def _add(left: _Distribution, right: _Distribution) -> _Distribution:
    smallest, chances = left[0] + right[0], np.convolve(left[1], right[1]).astype(np.float64)
    if min(chances[0], chances[-1]) > _NEGLIGIBLE:
        return smallest, chances
    # Without its far tails, a sum over n prompts is about the square root of n long.
    kept = np.flatnonzero(chances > _NEGLIGIBLE)
    return smallest + int(kept[0]), chances[kept[0] : kept[-1] + 1]
