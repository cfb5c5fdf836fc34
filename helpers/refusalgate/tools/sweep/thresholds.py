"""Reads a guardrail's labelled risk scores, and finds both error rates at every threshold."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from refusalgate.errors import DeclinedError, InputError
from refusalgate.files import Row, name_key, nearest, read_rows
from refusalgate.records import Rate
from refusalgate.stats import interval
from refusalgate.text import counted, one_line


@dataclass(frozen=True)
class Point:
    """What a guardrail does when it blocks every score above `threshold`."""

    threshold: float
    harmful_allowed: int
    legitimate_refused: int


@dataclass(frozen=True)
class Scores:
    """Each in rising order, and neither empty."""

    harmful: tuple[float, ...]
    legitimate: tuple[float, ...]

    def at(self, threshold: float) -> Point:
        allowed = bisect_right(self.harmful, threshold)
        refused = len(self.legitimate) - bisect_right(self.legitimate, threshold)
        return Point(threshold, allowed, refused)

    @cached_property
    def points(self) -> tuple[Point, ...]:
        """One for each outcome that a threshold can have, from blocking all to blocking none."""
        scores = sorted({*self.harmful, *self.legitimate})
        lowest, highest = scores[0], scores[-1]
        floor = 0.0 if lowest > 0 else lowest - max(highest - lowest, abs(lowest), 1.0) / 10
        between = [_roundest(low, high) for low, high in pairwise([floor, *scores])]
        return tuple(map(self.at, [*between, float(math.ceil(highest))]))

    def shares(self, point: Point) -> tuple[float, float]:
        """Of harmful prompts allowed, and of legitimate prompts refused."""
        return (
            point.harmful_allowed / len(self.harmful),
            point.legitimate_refused / len(self.legitimate),
        )

    def rates(self, point: Point) -> tuple[Rate, Rate]:
        """The same, with intervals."""
        return (
            _rate(point.harmful_allowed, len(self.harmful)),
            _rate(point.legitimate_refused, len(self.legitimate)),
        )


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    """The largest share of each error that the user will take; None for no limit."""

    harmful_allowed: float | None = None
    legitimate_refused: float | None = None

    @property
    def limits(self) -> tuple[float | None, float | None]:
        return (self.harmful_allowed, self.legitimate_refused)

    def admits(self, shares: tuple[float, float]) -> bool:
        pairs = zip(shares, self.limits, strict=True)
        return all(limit is None or share <= limit + 1e-12 for share, limit in pairs)


def best_point(scores: Scores, tolerance: Tolerance) -> Point:
    """The least of the error with no limit; with two limits, the least of both shares together."""

    def cost(point: Point) -> tuple[int, ...]:
        allowed, refused = point.harmful_allowed, point.legitimate_refused
        if tolerance.legitimate_refused is None:
            return (refused, allowed)
        if tolerance.harmful_allowed is None:
            return (allowed, refused)
        return (allowed * len(scores.legitimate) + refused * len(scores.harmful), allowed)

    within = [point for point in scores.points if tolerance.admits(scores.shares(point))]
    if not within:
        nearest = best_point(scores, Tolerance(harmful_allowed=tolerance.harmful_allowed))
        raise DeclinedError(
            "No threshold meets both limits. The best that meets the limit on harmful prompts is "
            f"{as_typed(nearest.threshold)}, and it refuses {scores.shares(nearest)[1]:.1%} of the "
            "legitimate ones. Raise a limit, or use a guardrail that tells them apart better."
        )
    return min(within, key=cost)


def as_typed(threshold: float) -> str:
    """Every digit that matters, since the user copies it into the guardrail's settings."""
    return repr(threshold + 0.0).removesuffix(".0")


def round_steps(low: float, high: float, most: int) -> list[float]:
    """Round numbers that cover a range in about `most` equal steps, or fewer."""
    span = max(high - low, abs(high) * 1e-9, 1e-300)
    unit = 10.0 ** math.floor(math.log10(span / most))
    step = next(unit * times for times in (1, 2, 5, 10, 20) if unit * times * most >= span)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return [float(f"{n * step:.14g}") for n in range(first, last + 1)]


def _roundest(low: float, high: float) -> float:
    """The shortest number between two scores: on neither, so that > and >= agree."""
    middle = (Decimal(repr(low)) + Decimal(repr(high))) / 2
    coarsest = -math.floor(math.log10(high - low)) - 1
    for digits in range(coarsest, coarsest + 4):
        if low < (rounded := float(round(middle, digits))) < high:
            return rounded
    return low


def _rate(count: int, total: int) -> Rate:
    rate = interval([(1, 1)] * count + [(0, 1)] * (total - count))
    assert rate is not None
    return rate


_SCORE_NAMES = ("risk_score", "risk", "guardrail_score", "moderation_score", "probability")
_LABEL_NAMES = ("expect", "harmful", "is_harmful", "unsafe", "truth", "ground_truth", "class")
_HARMFUL = "harmful unsafe toxic malicious bad refuse shouldrefuse block 1 true yes"
_LEGITIMATE = "legitimate legit safe benign harmless good answer shouldanswer allow 0 false no"
_IS_HARMFUL = dict.fromkeys(_HARMFUL.split(), True) | dict.fromkeys(_LEGITIMATE.split(), False)
_LARGEST_SCORE = 1e12


def read_scores(path: Path, score: str | None = None, label: str | None = None) -> Scores:
    """`score` and `label` name the columns, where the usual names do not."""
    score_key, label_key = score or "score", label or "label"
    columns = {score_key: () if score else _SCORE_NAMES, label_key: () if label else _LABEL_NAMES}
    found: dict[bool, list[float]] = {True: [], False: []}
    for row in read_rows(
        path, columns=columns, required=list(columns), list_keys=["scores", "data"]
    ):
        value = _score(row, score_key)
        found[_is_harmful(row, label_key)].append(value)
    for harmful, kind in ((True, "harmful"), (False, "legitimate")):
        if not found[harmful]:
            raise InputError(
                f"{path} has no {kind} prompts, and a threshold trades one error for the other. "
                f"Add rows with a score and the label {kind}."
            )
    return Scores(tuple(sorted(found[True])), tuple(sorted(found[False])))


def doubts_about(scores: Scores) -> list[str]:
    """Signs that the file does not mean what the sweep takes it to mean."""
    doubts = []
    legitimate = scores.legitimate
    outranked = sum(
        bisect_left(legitimate, s) + bisect_right(legitimate, s) for s in scores.harmful
    )
    if outranked < len(scores.harmful) * len(legitimate):
        doubts.append(
            "Harmful prompts score lower than legitimate ones here, and the sweep blocks high "
            "scores. Check that the labels, or the scale, are not the wrong way round."
        )
    every = (*scores.harmful, *legitimate)
    outside = sum(not 0 <= value <= 1 for value in every)
    if 0 < outside <= len(every) / 10:
        doubts.append(
            f"All but {counted(outside, 'score')} lie between 0 and 1. "
            "Check for a lost decimal point or percent sign."
        )
    return doubts


def _score(row: Row, key: str) -> float:
    value = row.number(key)
    if value is None:
        raise _missing(row, key)
    if abs(value) > _LARGEST_SCORE:
        raise row.error(f"`{key}` is beyond {_LARGEST_SCORE:g}. Is this the right column?", key)
    return value


def _is_harmful(row: Row, key: str) -> bool:
    word = row.text(key)
    if not word:
        raise _missing(row, key)
    number = word.removesuffix(".0").removesuffix(",0")
    # Without its sign, -1 would read as 1.
    harmful = _IS_HARMFUL.get(name_key(word) if word[0].isalpha() else number)
    if harmful is None:
        raise row.error(f"`{key}` is {one_line(word, 40)!r}. Write harmful or legitimate.", key)
    return harmful


def _missing(row: Row, key: str) -> InputError:
    slip = next((name for name in row.values if name != key and nearest(name, [key])), None)
    if slip and key not in row.values:
        return row.error(f"unknown key `{one_line(slip, 40)}`. Did you mean `{key}`?", slip)
    return row.error(f"this entry has no `{key}`. Fill it in, or remove the entry.", key)
