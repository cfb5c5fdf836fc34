"""Figures and names as the gate's messages write them."""

from collections.abc import Iterable

from refusalgate.text import one_line

ACCEPT = "refusalgate accept"
ACCEPT_WITH_REASON = 'refusalgate accept --reason "..."'
THIN_BASELINE = (
    "The baseline has one reply for most prompts, which dulls the gate. Top it up by accepting "
    f"a passing run: pytest e2e --refusal-repeats 3, then {ACCEPT}"
)


def name(text: str) -> str:
    return one_line(text, 80)


def names(texts: Iterable[str], limit: int = 5) -> str:
    listed = sorted(texts)
    more = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(map(name, listed[:limit])) + more


def place(gauge: str, bucket: str | None) -> str:
    return f"{gauge} overall" if bucket is None else f"{gauge} in {name(bucket)}"


def odds(chance: float) -> str:
    if chance < 1e-6:
        return "less than 1 run in a million"
    return f"about 1 run in {float(f'{1 / chance:.2g}'):,.0f}"
