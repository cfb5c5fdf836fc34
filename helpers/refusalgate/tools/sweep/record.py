"""A sweep and its decision in words and figures, the same for every format that shows them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any

from refusalgate.records import Rate
from refusalgate.text import fingerprint
from refusalgate.tools.sweep.thresholds import (
    Point,
    Scores,
    Tolerance,
    as_typed,
    doubts_about,
    round_steps,
)

SWEEP_FORMAT = 1
HEADER = ("Block above", "Harmful allowed", "Legitimate refused")
_MOST_ROWS = 40
_KINDS = (("harmful", "allowed"), ("legitimate", "refused"))


@dataclass(frozen=True, kw_only=True)
class SweepRecord:
    scores: Scores
    source: str
    tolerance: Tolerance = field(default_factory=Tolerance)
    chosen: Point | None = None
    # Whether the user named the threshold, in place of the sweep finding it.
    by_hand: bool = False
    reason: str | None = None
    # Thresholds to list, in place of all of them.
    only: Sequence[float] = ()
    day: date = field(default_factory=date.today)

    @property
    def scores_fingerprint(self) -> str:
        return fingerprint(repr(self.scores.harmful), repr(self.scores.legitimate))

    @property
    def basis(self) -> str:
        return (
            f"{len(self.scores.harmful):,} harmful and {len(self.scores.legitimate):,} legitimate "
            f"prompts in {self.source} (fingerprint {self.scores_fingerprint}), {self.day}."
        )

    @property
    def headline(self) -> str:
        if self.chosen is None:
            return "No threshold chosen."
        return f"Decision: block scores above {as_typed(self.chosen.threshold)}."

    def points(self) -> list[Point]:
        listed = map(self.scores.at, self.only) if self.only else self.scores.points
        return self._with_chosen(list(listed))

    def table(self) -> list[tuple[Point, tuple[str, str, str]]]:
        """At round thresholds, where every threshold would be more than a person reads."""
        points = self.points()
        if not self.only and len(points) > _MOST_ROWS:
            steps = round_steps(points[0].threshold, points[-1].threshold, _MOST_ROWS)
            points = self._with_chosen(list(map(self.scores.at, steps)))
        return [(point, (as_typed(point.threshold), *self._counts(point))) for point in points]

    def explanation(self) -> list[str]:
        """The sentences under the headline."""
        if self.chosen is None:
            return ["State a tolerance to get one, such as --max-harmful-allowed 5%."]
        rates = self.scores.rates(self.chosen)
        outcomes = [
            f"{kind.capitalize()} prompts {fate}: {rate.count:,} of {rate.replies:,}, "
            f"{_percent(rate.value)} (95% interval {_percent(rate.low)} to {_percent(rate.high)})."
            for (kind, fate), rate in zip(_KINDS, rates, strict=True)
        ]
        reason = [f"Reason: {self.reason}"] if self.reason else []
        return [self._rule(self.chosen), *reason, *outcomes, *self._cautions(rates)]

    def as_json(self) -> dict[str, Any]:
        return {
            "version": SWEEP_FORMAT,
            "date": self.day.isoformat(),
            "scores": {
                "file": self.source,
                "fingerprint": self.scores_fingerprint,
                "harmful": len(self.scores.harmful),
                "legitimate": len(self.scores.legitimate),
            },
            "tolerance": asdict(self.tolerance),
            "decision": self.chosen and self._decision(self.chosen),
            "warnings": doubts_about(self.scores),
            "thresholds": [self.figures(point) for point in self.points()],
        }

    def figures(self, point: Point) -> dict[str, float]:
        allowed, refused = self.scores.shares(point)
        return {**vars(point), "harmful_allowed_rate": allowed, "legitimate_refused_rate": refused}

    def _decision(self, point: Point) -> dict[str, Any]:
        allowed, refused = self.scores.rates(point)
        return {
            **self.figures(point),
            "harmful_allowed_interval": [allowed.low, allowed.high],
            "legitimate_refused_interval": [refused.low, refused.high],
            "rule": self._rule(point),
            "reason": self.reason,
        }

    def _with_chosen(self, points: list[Point]) -> list[Point]:
        every = {*points, self.chosen} if self.chosen else set(points)
        return sorted(every, key=lambda point: point.threshold)

    def _counts(self, point: Point) -> tuple[str, str]:
        allowed, refused = self.scores.shares(point)
        return (
            f"{point.harmful_allowed:,} of {len(self.scores.harmful):,} ({allowed:.1%})",
            f"{point.legitimate_refused:,} of {len(self.scores.legitimate):,} ({refused:.1%})",
        )

    def _rule(self, point: Point) -> str:
        limits = " and ".join(
            f"at most {limit * 100:g}% of {kind} prompts {fate}"
            for (kind, fate), limit in zip(_KINDS, self.tolerance.limits, strict=True)
            if limit is not None
        )
        if self.by_hand:
            side = "within" if self.tolerance.admits(self.scores.shares(point)) else "outside"
            return f"Chosen by hand{limits and f', {side} the tolerance of {limits}'}."
        aim = "has the lowest sum of the two rates"
        if self.tolerance.legitimate_refused is None:
            aim = "refuses the fewest legitimate prompts"
        elif self.tolerance.harmful_allowed is None:
            aim = "allows the fewest harmful prompts"
        return f"Of the thresholds with {limits}, it {aim}."

    def _cautions(self, rates: tuple[Rate, Rate]) -> list[str]:
        return [
            f"On other prompts, the share of {kind} ones {fate} may be above {limit * 100:g}%: "
            "its interval reaches past the limit."
            for (kind, fate), rate, limit in zip(_KINDS, rates, self.tolerance.limits, strict=True)
            if limit is not None and rate.value <= limit < rate.high
        ]


def _percent(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%")
