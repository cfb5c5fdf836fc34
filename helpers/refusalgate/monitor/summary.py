"""What `monitor` prints."""

from collections.abc import Iterator

from refusalgate.display import (
    percent,
    span,
    table,
    tally,
    with_interval,
    without_empty_columns,
)
from refusalgate.monitor.jumps import TrafficJump
from refusalgate.monitor.rates import Monitored
from refusalgate.monitor.shadow import Shadow
from refusalgate.text import counted, one_line

_SIGNIFICANT = 0.05


def monitoring_summary(found: Monitored) -> Iterator[str]:
    yield found.coverage.summary()
    yield f"Refusal rate: {with_interval(found.overall)}."
    yield from map(_jump, found.jumps)
    if not found.jumps:
        yield "No jump." if len(found.rates["day"]) > 1 else "Too few days to look for a jump."
    jumped = {(jump.by, jump.name) for jump in found.jumps if jump.topic is None}
    for by, rates in found.rates.items():
        rows = [
            [
                one_line(name, 50),
                percent(rate.value),
                span(rate),
                tally(rate),
                "jump" * ((by, name) in jumped),
            ]
            for name, rate in rates.items()
        ]
        if rows:
            yield ""
            header = [by.title(), "Refused", "95% interval", "Replies", ""]
            yield from table(without_empty_columns([header, *rows]))
    if not found.rates["topic"]:
        yield "\nFor rates by topic, give --column topic=NAME, --vocabulary or set `topics`."
    if found.shadow:
        yield from _shadow(found.shadow)


def _jump(jump: TrafficJump) -> str:
    what = "" if jump.by == "day" else f" with {jump.by} {jump.name}"
    topic = f" in topic {jump.topic}" if jump.topic else ""
    direction = "rose" if jump.rate.value > jump.before.value else "fell"
    return one_line(
        f"Jump on {jump.day}{what}{topic}: refusals {direction} to {with_interval(jump.rate)}, "
        f"from {with_interval(jump.before)} {jump.compared_with}.",
        500,
    )


def _shadow(shadow: Shadow) -> Iterator[str]:
    first, second = (one_line(side.name) for side in (shadow.first, shadow.second))
    more = "more" if shadow.difference > 0 else "less"
    finding = (
        f"{second} refuses {more} than {first}"
        if shadow.p_value < _SIGNIFICANT
        else f"no clear difference between {second} and {first}"
    )
    low, change, high = (f"{100 * x:+.1f}" for x in (shadow.low, shadow.difference, shadow.high))
    yield (
        f"\nOn {counted(shadow.pairs, 'request')} sent to both, {finding}: "
        f"{change} points ({low} to {high}), p = {shadow.p_value:.2g}."
    )
    for side in (shadow.first, shadow.second):
        alone = f"{side.refused_alone:,} that the other did not"
        yield f"{one_line(side.name)} refused {with_interval(side.rate)}, with {alone}"
        yield from (f"  {one_line(prompt, 120)}" for prompt in side.examples)
