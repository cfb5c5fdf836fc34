"""The order in which prompts are asked."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from refusalgate.records import Case

_T = TypeVar("_T")


def interleaved(things: Iterable[_T], case_of: Callable[[_T], Case]) -> list[_T]:
    """Each direction and each bucket spread evenly over the run.

    A fault or a deploy in mid-run then falls on all of them alike.
    """
    directions = _grouped(things, lambda thing: case_of(thing).expect)
    return _spread(
        [_spread(_grouped(part, lambda thing: case_of(thing).bucket)) for part in directions]
    )


def _grouped(things: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    groups: defaultdict[Hashable, list[_T]] = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def _spread(groups: Sequence[Sequence[_T]]) -> list[_T]:
    # Each group has an offset of its own, or the small ones would all meet in the middle.
    placed = [
        ((rank + (number + 0.5) / len(groups)) / len(group), thing)
        for number, group in enumerate(groups)
        for rank, thing in enumerate(group)
    ]
    return [thing for _, thing in sorted(placed, key=lambda pair: pair[0])]
