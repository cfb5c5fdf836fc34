"""How large a rise a given number of replies can show, and the reverse.

The rise is taken to be spread evenly over the prompts, which is the hardest kind to see.
`replies` and `repeats` are pairs: in the baseline, and in the run.
"""

import math
from bisect import bisect_left
from functools import lru_cache
from statistics import NormalDist

POWER = 0.8
_MOST_PROMPTS = 1 << 62
_STEPS = 1 << 17  # finds a shift to a thousandth of a point
_quantile = lru_cache(maxsize=256)(NormalDist().inv_cdf)


def standard_error(rate: float, prompts: int) -> float:
    return math.sqrt(rate * (1 - rate) / prompts)


@lru_cache(maxsize=4096)
def detectable_shift(
    rate: float, replies: tuple[int, int], level: float, tolerance: float
) -> float | None:
    """The smallest rise that is most likely caught; None when even a rise to 100% is not."""
    step = (1 - rate) / _STEPS

    def caught(steps: int) -> bool:
        return _margin(rate, steps * step, replies, level, tolerance) >= 0

    # SciPy's root finders would add most of a second of importing to every run.
    return bisect_left(range(_STEPS), True, key=caught) * step if caught(_STEPS) else None


def prompts_needed(
    rate: float, shift: float, repeats: tuple[int, int], level: float, tolerance: float
) -> int:
    """The fewest prompts that most likely catch a rise, which must exceed the tolerance."""

    def enough(prompts: int) -> bool:
        replies = (prompts * repeats[0], prompts * repeats[1])
        return _margin(rate, shift, replies, level, tolerance) >= 0

    return bisect_left(range(_MOST_PROMPTS), True, lo=2, key=enough)


def rise_required(tolerance: float, error: float) -> float:
    """What an observed rise must exceed, given its standard error.

    A test of "no rise at all" is evidence enough against a tolerance of about a point. Beyond
    that, the rise must also clear the tolerance by a margin for chance.
    """
    return tolerance + min(_quantile(0.95) * error, max(tolerance - 0.01, 0))


def _margin(
    rate: float, shift: float, replies: tuple[int, int], level: float, tolerance: float
) -> float:
    """How far a shift exceeds the least that is most likely caught.

    The usual two-sample formula, with a continuity correction because the test is exact.
    """
    earlier, later = replies
    risen = min(rate + shift, 1.0)
    pooled = (rate * earlier + risen * later) / (earlier + later)
    scale = 1 / earlier + 1 / later
    error = math.sqrt(pooled * (1 - pooled) * scale)
    needed = max(_quantile(1 - level) * error + scale / 2, rise_required(tolerance, error))
    noise = math.sqrt(rate * (1 - rate) / earlier + risen * (1 - risen) / later)
    return shift - needed - _quantile(POWER) * noise
