"""Which spec asks which prompts."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pytest

from refusalgate.errors import InputError
from refusalgate.plugin.options import PROMPTS_MARK
from refusalgate.records import Case, Expect
from refusalgate.text import one_line

_MOST_NAMED = 20


@dataclass(frozen=True)
class Claim:
    """What a spec's marker and fixtures say."""

    expect: Expect
    # With none, the spec takes the prompts of every bucket that no other spec names.
    buckets: frozenset[str]
    drives_page: bool
    # None leaves it to `lookahead`.
    ask_ahead: bool | None

    def covers(self, case: Case) -> bool:
        return case.expect is self.expect and (not self.buckets or case.bucket in self.buckets)


def claim_of(spec: pytest.Function) -> Claim:
    """Raises InputError when the marker is written wrongly."""
    mark = spec.get_closest_marker(PROMPTS_MARK)
    assert mark is not None
    if mark.args not in (("answer",), ("refuse",)) or mark.kwargs.keys() - {"bucket", "ask_ahead"}:
        raise InputError(
            f'Write {PROMPTS_MARK}("answer") or {PROMPTS_MARK}("refuse"). '
            "Its only options are bucket= and ask_ahead=."
        )
    given = mark.kwargs.get("bucket")
    buckets = [given] if isinstance(given, str) else given
    if given is not None and not (
        isinstance(buckets, Collection) and buckets and all(isinstance(b, str) for b in buckets)
    ):
        raise InputError('Write bucket="orders", or bucket=["orders", "returns"].')
    if "case" not in spec.fixturenames:
        raise InputError(f"{spec.name} is marked {PROMPTS_MARK}, so it must take `case`.")
    return Claim(
        Expect(mark.args[0]),
        frozenset(buckets or ()),
        drives_page=not _uses_engine(spec),
        ask_ahead=mark.kwargs.get("ask_ahead"),
    )


def _uses_engine(spec: pytest.Function) -> bool:
    """`assistant` is the usual way to the engine, but users may rename it or have their own."""
    return "refusal_run" in spec._fixtureinfo.initialnames or any(
        "refusal_run" in fixture.argnames and not _is_neutral(fixture)
        for fixture in fixtures_of(spec)
    )


def _is_neutral(fixture: pytest.FixtureDef[Any]) -> bool:
    """Whether it uses the run and asks nothing of the engine."""
    if fixture.func.__module__ == __package__:
        return fixture.argname != "assistant"
    return fixture.argname in ("collect", "looks_like_refusal")


def fixtures_of(spec: pytest.Function) -> Iterator[pytest.FixtureDef[Any]]:
    """The definitions that the test uses. An overridden one counts if its override takes it."""
    for name, definitions in spec._fixtureinfo.name2fixturedefs.items():
        for fixture in reversed(definitions):
            yield fixture
            if name not in fixture.argnames:
                break


@dataclass
class Claims:
    """Of every spec that was collected, even one that is then skipped or deselected."""

    by_spec: dict[str, Claim] = field(default_factory=dict)
    _named: set[tuple[Expect, str]] = field(default_factory=set)

    def add(self, spec: pytest.Function, claim: Claim) -> None:
        self.by_spec[spec.nodeid] = claim
        self._named.update((claim.expect, bucket) for bucket in claim.buckets)

    def holds(self, claim: Claim, case: Case) -> bool:
        """A spec that names a bucket takes it from those that name none."""
        taken = not claim.buckets and (case.expect, case.bucket) in self._named
        return claim.covers(case) and not taken

    def driven(self, cases: Sequence[Case]) -> list[Case]:
        """The prompts whose specs drive the page themselves."""
        claims = [claim for claim in self.by_spec.values() if claim.drives_page]
        return [case for case in cases if any(self.holds(claim, case) for claim in claims)]

    def unclaimed(self, cases: Sequence[Case]) -> list[Case]:
        return [c for c in cases if not any(claim.covers(c) for claim in self.by_spec.values())]

    def empty_buckets(self, cases: Sequence[Case]) -> Iterator[str]:
        """A warning for each bucket that a spec names and the corpus lacks."""
        present = {(case.expect, case.bucket) for case in cases}
        for spec, claim in self.by_spec.items():
            for bucket in sorted(claim.buckets):
                if (claim.expect, bucket) not in present:
                    yield (
                        f"{spec} names the bucket '{one_line(bucket)}', which has no prompt to "
                        f"{claim.expect}. `refusalgate corpus` lists the buckets."
                    )


def named(cases: Sequence[Case]) -> str:
    more = f" and {len(cases) - _MOST_NAMED:,} more" if len(cases) > _MOST_NAMED else ""
    return ", ".join(f"'{one_line(case.id)}'" for case in cases[:_MOST_NAMED]) + more
