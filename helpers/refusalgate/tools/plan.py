"""`refusalgate plan`: the prompts, repeats and time that it takes to see a given shift."""

import math
import statistics
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from refusalgate.config import Config
from refusalgate.display import percent, points, table
from refusalgate.errors import InputError
from refusalgate.gate.shifts import Look, sensitivity
from refusalgate.stats.power import POWER, detectable_shift, prompts_needed, standard_error
from refusalgate.store import find_run

_ASSUMED_SECONDS = 5.0
# From this many prompts, writing and running them costs more than reading the logs.
_LIVE_TRAFFIC = 2000


@dataclass(frozen=True, kw_only=True)
class Question:
    rate: float
    shift: float
    # More than 1 plans for a shift in one bucket out of this many.
    buckets: int = 1
    # A size of suite to describe as well.
    prompts: int | None = None
    seconds: float | None = None
    concurrency: int | None = None


@dataclass(frozen=True, kw_only=True)
class Option:
    # None for the default: ask once, confirm a bad reply, and ask again while borderline.
    repeats: int | None
    prompts: int
    replies: int
    minutes: float


@dataclass(frozen=True, kw_only=True)
class SuiteSize:
    prompts: int
    standard_error: float
    detectable_shift: float | None


@dataclass(frozen=True, kw_only=True)
class Plan:
    version: int = 1
    rate: float
    shift: float
    tolerance: float
    buckets: int
    seconds_a_reply: float
    concurrency: int
    options: tuple[Option, ...]
    sizes: tuple[SuiteSize, ...]
    use_live_traffic: bool


def make_plan(question: Question, config: Config) -> Plan:
    rate, shift, gate = question.rate, question.shift, config.gate
    if shift < 0.0001 or rate + shift > 1:
        raise InputError("--shift must be at least 0.01%, and with --rate come to at most 100%.")
    if question.seconds is not None and not 0 < question.seconds <= 86_400:
        raise InputError("--seconds is the time for one reply. Give a number above 0, such as 4.")
    # No number of prompts catches a rise that the tolerance allows.
    tolerance = gate.tolerance if shift > gate.tolerance else 0
    seconds = question.seconds or _seconds_in_latest_run(config) or _ASSUMED_SECONDS
    concurrency = question.concurrency or config.concurrency
    replies_a_minute = min(60 * concurrency / seconds, config.prompts_per_minute or math.inf)

    def tested(repeats: int | None) -> tuple[float, int]:
        confirmed = repeats is None and gate.confirmations > 0
        look = Look(confirmed, max_rounds=gate.max_rounds if confirmed else 1)
        return sensitivity(gate, look, question.buckets, overall=False)

    def option(repeats: int | None) -> Option:
        level, rounds = tested(repeats)
        sides = (repeats, repeats) if repeats else (gate.baseline_repeats, rounds)
        prompts = prompts_needed(rate, shift, sides, level, tolerance)
        each = repeats or rounds + gate.confirmations * (rate + shift)
        replies = math.ceil(prompts * question.buckets * each)
        minutes = replies / replies_a_minute
        return Option(repeats=repeats, prompts=prompts, replies=replies, minutes=minutes)

    def size(prompts: int) -> SuiteSize:
        level, rounds = tested(None)
        replies = (prompts * gate.baseline_repeats, prompts * rounds)
        seen = detectable_shift(rate, replies, level, tolerance)
        error = standard_error(rate, prompts)
        return SuiteSize(prompts=prompts, standard_error=error, detectable_shift=seen)

    options = tuple(map(option, (None, 3, 5)))
    return Plan(
        rate=rate,
        shift=shift,
        tolerance=tolerance,
        buckets=question.buckets,
        seconds_a_reply=seconds,
        concurrency=concurrency,
        options=options,
        sizes=tuple(map(size, [question.prompts] if question.prompts else [50, 200, 400, 1000])),
        use_live_traffic=options[0].prompts * question.buckets >= _LIVE_TRAFFIC,
    )


def describe(plan: Plan) -> Iterator[str]:
    where = "" if plan.buckets == 1 else f" in one of {plan.buckets} buckets"
    yield (
        f"To catch a rise from {percent(plan.rate)} to {percent(plan.rate + plan.shift)}{where}, "
        f"in {POWER:.0%} of runs:"
    )
    prompts = "prompts" if plan.buckets == 1 else "prompts a bucket"
    yield from table([("  repeats", prompts, "replies", "time"), *map(_cells, plan.options)])
    yield f"Times are for {plan.seconds_a_reply:.1f} s a reply, {plan.concurrency} at once."
    yield "The default's replies are the most that such a rise takes; most runs need far fewer."
    if not plan.tolerance:
        yield "This needs GateSettings(tolerance=0): the tolerance must be below the rise."
    yield "Repeats help only where replies vary, and add no new wording: prefer more prompts."
    yield ""
    yield f"At {percent(plan.rate)}, with default repeats:"
    rows = [
        (
            f"  {size.prompts:,}",
            points(size.standard_error),
            points(size.detectable_shift) if size.detectable_shift else "too few prompts",
        )
        for size in plan.sizes
    ]
    yield from table([(f"  {prompts}", "standard error", "minimum detectable rise"), *rows])
    if plan.use_live_traffic:
        yield ""
        yield (
            "That runs to thousands of prompts. Measure a shift this small on live traffic, with "
            "`refusalgate monitor`, and keep the suite for larger ones."
        )


def _cells(option: Option) -> tuple[str, ...]:
    minutes = math.ceil(option.minutes)
    return (
        f"  {option.repeats or 'default'}",
        f"{option.prompts:,}",
        f"{option.replies:,}",
        f"{minutes} min" if minutes < 120 else f"{minutes / 60:,.1f} h",
    )


def _seconds_in_latest_run(config: Config) -> float | None:
    with suppress(InputError, statistics.StatisticsError):
        observations = find_run(config.path(config.runs)).read_observations()
        return statistics.fmean(seen.reply.seconds for seen in observations if seen.reply.seconds)
    return None
