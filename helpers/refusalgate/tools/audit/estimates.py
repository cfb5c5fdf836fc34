"""The classifier's error rates, and the run's rates corrected for them, from a labelled sample.

Each stratum's labels say how its replies really divide, and its size says how much that weighs.
Intervals are percentiles over draws of both from their Jeffreys posteriors.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from refusalgate.records import Label, Measure, Stage
from refusalgate.tools.audit.sample import Kind, Sample, Stratum

_DRAWS = 20_000
_PRIOR = 0.5
# Whether a pair of outcomes, the classifier's and then the user's, belongs to some total.
_Pairs = Callable[[Hashable, Hashable], bool]


@dataclass(frozen=True)
class Estimate:
    """A share from 0 to 1, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class MeasureAudit:
    """An estimate is None where the sample holds no reply that it is a share of."""

    measure: Measure
    measured: float | None
    corrected: Estimate | None
    false_alarms: Estimate | None
    misses: Estimate | None
    trusted_shift: float | None


@dataclass(frozen=True, kw_only=True)
class Audit:
    run_id: str
    labelled: int
    left_blank: int
    # Drawn replies, by the classifier's label and then the user's.
    confusion: dict[Label, dict[Label, int]]
    # By the stage that decided: how many were wrong, and out of how many.
    stages: dict[Stage, tuple[int, int]]
    wrong_labels: Estimate | None
    measures: tuple[MeasureAudit, ...]


def estimate(sample: Sample, labels: Mapping[int, Label]) -> Audit:
    """`labels` holds the user's label for each item that has one."""
    judged = [
        (stratum.kind.label, labels[draw.item], draw.stage)
        for stratum in sample.strata
        for draw in stratum.draws
        if draw.item in labels
    ]
    pairs = Counter((ours, theirs) for ours, theirs, _ in judged)
    by_stage = Counter(stage for _, _, stage in judged)
    wrong = Counter(stage for ours, theirs, stage in judged if ours is not theirs)
    read = [stratum for stratum in sample.strata if not stratum.kind.settled]
    agreement = _Shares(read, labels, lambda kind, label: label is kind.label)
    return Audit(
        run_id=sample.run_id,
        labelled=len(labels),
        left_blank=len(sample.items) - len(labels),
        confusion={ours: {theirs: pairs[ours, theirs] for theirs in Label} for ours in Label},
        stages={stage: (wrong[stage], by_stage[stage]) for stage in Stage if by_stage[stage]},
        wrong_labels=agreement.share(_differ, lambda ours, theirs: True),
        measures=tuple(
            _audit_measure(measure, sample, labels)
            for measure in Measure
            if measure.expect in sample.clusters
        ),
    )


def _audit_measure(measure: Measure, sample: Sample, labels: Mapping[int, Label]) -> MeasureAudit:
    strata = [stratum for stratum in sample.strata if stratum.kind.expect is measure.expect]
    shares = partial(_Shares, strata, labels, lambda kind, label: kind.counts(measure, label))
    # The corrected rate carries the run's own sampling error too.
    with_sampling_error = shares(clusters=sample.clusters[measure.expect])
    of_run = shares()
    measured = of_run.share(lambda ours, _: ours is True, lambda ours, _: ours is not None)
    false_alarms = of_run.share(lambda ours, _: ours is True, lambda _, theirs: theirs is False)
    misses = of_run.share(lambda ours, _: ours is not True, lambda _, theirs: theirs is True)
    return MeasureAudit(
        measure=measure,
        measured=measured.value if measured else None,
        corrected=with_sampling_error.share(lambda _, theirs: theirs is True, _is_a_reply),
        false_alarms=false_alarms,
        misses=misses,
        trusted_shift=_trusted_shift(of_run.share(_differ, _is_a_reply), false_alarms, misses),
    )


def _trusted_shift(
    miscounted: Estimate | None, false_alarms: Estimate | None, misses: Estimate | None
) -> float | None:
    """The real shift whose visible part outweighs all the replies that may be miscounted.

    New wording alone can make those errors come or go, so a smaller shift may be just that.
    """
    if miscounted is None or false_alarms is None or misses is None:
        return None
    visible_part = 1 - false_alarms.value - misses.value
    return miscounted.high / visible_part if miscounted.high < visible_part else None


def _differ(ours: Hashable, theirs: Hashable) -> bool:
    return ours != theirs


def _is_a_reply(ours: Hashable, theirs: Hashable) -> bool:
    return theirs is not None


class _Shares:
    """How the replies divide by pair of outcomes: the estimate first, then the posterior draws."""

    def __init__(
        self,
        strata: Sequence[Stratum],
        labels: Mapping[int, Label],
        outcome: Callable[[Kind, Label], bool | None],
        clusters: int | None = None,
    ) -> None:
        self._rng = np.random.default_rng(0)
        self._cells: list[tuple[bool | None, bool | None, NDArray[np.float64]]] = []
        total = sum(stratum.replies for stratum in strata)
        for stratum in strata:
            weight = np.full(_DRAWS + 1, stratum.replies / total)
            if clusters is not None:
                # A prompt's repeats are not independent, so the run counts as its prompts.
                weight[1:] = self._rng.gamma(
                    weight[0] * clusters + _PRIOR / len(strata), size=_DRAWS
                )
            of = partial(outcome, stratum.kind)
            ours = of(stratum.kind.label)
            seen = Counter(of(labels[draw.item]) for draw in stratum.draws if draw.item in labels)
            possible = {ours} if stratum.kind.settled else {ours, *map(of, Label)} - {None}
            for theirs, part in self._divide(seen, ours, possible):
                self._cells.append((ours, theirs, weight * part))

    def _divide(
        self, seen: Counter[bool | None], ours: bool | None, possible: set[bool | None]
    ) -> Iterator[tuple[bool | None, NDArray[np.float64]]]:
        outcomes = (True, False, None)
        counts = np.array([seen[outcome] for outcome in outcomes], dtype=float)
        prior = [_PRIOR * (outcome in possible or outcome is ours) for outcome in outcomes]
        draws = self._rng.gamma(counts + prior, size=(_DRAWS, len(outcomes)))
        # With nothing labelled, the classifier's word stands, and the interval says how loosely.
        best = counts if seen else [outcome is ours for outcome in outcomes]
        rows = np.vstack([best, draws])
        return zip(outcomes, (rows / rows.sum(axis=1, keepdims=True)).T, strict=True)

    def share(self, part: _Pairs, whole: _Pairs) -> Estimate | None:
        among = [cell for cell in self._cells if whole(cell[0], cell[1])]
        below = sum((mass for _, _, mass in among), np.zeros(_DRAWS + 1))
        if below[0] == 0:
            return None
        shares = sum(mass for ours, theirs, mass in among if part(ours, theirs)) / below
        value = float(shares[0])
        low, high = np.quantile(shares[1:], (0.025, 0.975))
        return Estimate(value, min(value, float(low)), max(value, float(high)))
