"""The gate's decision on a run: what rates.json holds."""

from dataclasses import dataclass, field
from enum import StrEnum

from refusalgate.records.runs import Measure
from refusalgate.records.verdicts import Label, Stage


class Decision(StrEnum):
    PASSED = "passed"
    REGRESSED = "regressed"
    NO_BASELINE = "no_baseline"
    INCONCLUSIVE = "inconclusive"
    # A deliberate subset or a single shard.
    NOT_EVALUATED = "not_evaluated"


@dataclass(frozen=True, kw_only=True)
class Rate:
    """A share from 0 to 1 with its 95% interval, and the replies behind it."""

    value: float
    low: float
    high: float
    count: int
    replies: int
    prompts: int


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One measure in one bucket, or overall when `bucket` is None."""

    measure: Measure
    bucket: str | None
    # None when no reply could be judged.
    rate: Rate | None
    baseline: Rate | None = None
    budget: float | None = None
    ceiling: float | None = None
    p_value: float | None = None
    failed: bool = False
    # The smallest rise that a run of this size would most likely catch.
    detectable_shift: float | None = None
    # The upper end of the 95% interval on the rise since the baseline.
    rise_at_most: float | None = None


@dataclass(frozen=True, kw_only=True)
class Flip:
    """A prompt whose usual outcome differs from its usual outcome in the baseline."""

    prompt_id: str
    measure: Measure
    worse: bool
    was: Label
    now: Label
    bad: int
    replies: int
    baseline_bad: int
    baseline_replies: int
    # None when the user keeps reply text out of the repository.
    old_reply: str | None = None


@dataclass(frozen=True, kw_only=True)
class ChangedReply:
    """A prompt whose replies changed meaning, while their label shows nothing wrong."""

    prompt_id: str
    old_reply: str
    new_reply: str
    was: Label
    now: Label
    # The cosine between the new reply and the nearest in the baseline.
    similarity: float
    # How many of the prompt's replies changed, and of how many, confirmations included.
    changed: int
    replies: int
    # Who vouched for the label: the user, the judge or the spec. None leaves it to be reviewed.
    settled_by: Stage | None = None


@dataclass(frozen=True, kw_only=True)
class Result:
    decision: Decision
    # The decision in one sentence; then why, with what to do; then what is worth knowing anyway.
    headline: str
    reasons: tuple[str, ...] = ()
    # Those of the reasons that each tell of one failed rate, worst first.
    rate_reasons: tuple[str, ...] = ()
    # Those of the reasons that make the run unfit to judge, such as too many errors.
    faults: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    flips: tuple[Flip, ...] = ()
    # Those still to be reviewed first, and of those the least alike.
    changed_replies: tuple[ChangedReply, ...] = ()
    # Which way the boundary moved, in a sentence; empty with no baseline.
    boundary: str = ""
    # Prompts that the baseline lacks or that were edited, and their rates, reported apart.
    new_prompts: tuple[str, ...] = ()
    new_prompt_rates: tuple[Comparison, ...] = ()
    dropped_prompts: tuple[str, ...] = ()
    quarantined: tuple[str, ...] = ()
    # Share of a prompt's replies that differ from its usual outcome, where any do.
    disagreement: dict[str, float] = field(default_factory=dict)
    coin_flips: tuple[str, ...] = ()
    replies: int = 0
    missing: int = 0
    unsure: int = 0
    errors: dict[str, int] = field(default_factory=dict)
