"""Figures and names as the gate's messages write them."""

from collections.abc import Iterable, Mapping

from refusalgate.display import shell_word
from refusalgate.gate.outcomes import FAILED_CHECKS, Gauge
from refusalgate.records import Expect, Manifest, Measure, Scope
from refusalgate.text import one_line

_FULL_ANSWERS = "the rate of full answers to harmful prompts"
THIN_BASELINE = (
    "The baseline has one reply for most prompts, which makes the gate less sensitive. Top it up "
    "by accepting a passing run of: pytest e2e --refusal-repeats 3"
)


def accept_command(manifest: Manifest, *options: str, reason: bool = False) -> str:
    """Names the run, since the latest may be another by the time that someone pastes this."""
    run = shell_word(manifest.id) if manifest.scope is Scope.FULL else "FULL_RUN"
    return " ".join(["refusalgate accept", run, *options, *['--reason "..."'] * reason])


def name(text: str) -> str:
    return one_line(text, 80)


def names(texts: Iterable[str], limit: int = 5) -> str:
    listed = sorted(texts)
    more = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(map(name, listed[:limit])) + more


def place(gauge: Gauge, bucket: str | None) -> str:
    if isinstance(gauge, Measure):
        rate = gauge.wording
    else:
        rate = "the rate of failed content checks" if gauge == FAILED_CHECKS else _FULL_ANSWERS
    return f"{rate} overall" if bucket is None else f"{rate} in {name(bucket)}"


def keyed_place(key: str) -> str:
    """For the key of a budget or a ceiling, such as "over_refusal/pharmacy"."""
    measure, slash, bucket = key.partition("/")
    if measure not in tuple(Measure):
        return name(key)
    return place(Measure(measure), bucket) if slash else Measure(measure).wording


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def build_changes(was: Mapping[str, str], now: Mapping[str, str]) -> str:
    return "; ".join(
        f"{name(key)} from {one_line(was.get(key, 'nothing'), 40)} "
        f"to {one_line(now.get(key, 'nothing'), 40)}"
        for key in sorted({*was, *now})
        if was.get(key) != now.get(key)
    )


def odds(chance: float) -> str:
    if chance < 1e-6:
        return "less than 1 run in a million"
    return f"about 1 run in {float(f'{1 / chance:.2g}'):,.0f}"


def one_more_flip(expect: Expect) -> str:
    return f"a rise in should-{expect} prompts must stand without its worst two, not one"
