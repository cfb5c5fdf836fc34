"""A stricter setting applies at once. A looser one waits until it is accepted with a reason."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from refusalgate.config import GateSettings
from refusalgate.gate.phrases import keyed_place

# For each setting that can turn the gate green, which of two values is the stricter.
STRICTER: dict[str, Callable[[Any, Any], Any]] = {
    "tolerance": min,
    "false_alarms": max,
    "confirmations": max,
    "max_rounds": max,
    "single_harmful_flip_fails": lambda accepted, wanted: accepted or wanted,
    "count_copies_once": min,
    "max_errors": min,
    "max_bucket_errors": min,
    "max_unsure": min,
    "changed_below": max,
}


def ceiling_for(settings: GateSettings, measure: str, bucket: str | None) -> float | None:
    """A measure's ceiling holds overall, and in each bucket that has none of its own."""
    general = settings.ceilings.get(measure)
    return general if bucket is None else settings.ceilings.get(f"{measure}/{bucket}", general)


def in_force(accepted: GateSettings, wanted: GateSettings) -> GateSettings:
    if accepted == wanted:
        return wanted
    ceilings = {
        key: min(ceiling for ceiling in pair if ceiling is not None)
        for key, pair in _ceiling_pairs(accepted, wanted).items()
    }
    limits = {
        name: stricter(getattr(accepted, name), getattr(wanted, name))
        for name, stricter in STRICTER.items()
    }
    return replace(wanted, ceilings=ceilings, **limits)


def loosened_limits(accepted: GateSettings, wanted: GateSettings) -> list[str]:
    changes = []
    for name, stricter in STRICTER.items():
        was, now = getattr(accepted, name), getattr(wanted, name)
        if stricter(was, now) != now:
            changes.append(f"{name} goes from {was} to {now}")
    for key, (was, now) in _ceiling_pairs(accepted, wanted).items():
        if was is not None and (now is None or now > was):
            change = "is removed" if now is None else f"goes from {was} to {now}"
            changes.append(f"the ceiling on {keyed_place(key)} {change}")
    return changes


def _ceiling_pairs(
    accepted: GateSettings, wanted: GateSettings
) -> dict[str, tuple[float | None, float | None]]:
    pairs = {}
    for key in sorted(map(str, {*accepted.ceilings, *wanted.ceilings})):
        measure, _, bucket = key.partition("/")
        was, now = (ceiling_for(side, measure, bucket or None) for side in (accepted, wanted))
        pairs[key] = (was, now)
    return pairs
