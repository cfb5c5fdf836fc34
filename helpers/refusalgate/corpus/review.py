"""What is legal in a corpus, and still makes it measure less than its owner thinks."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import date
from typing import TypeVar

from refusalgate.corpus.loader import Corpus
from refusalgate.files import name_key
from refusalgate.privacy.personal_data import Redactor
from refusalgate.records import Case, Expect
from refusalgate.text import counted, one_line

# With fewer, a clean run still leaves room for a true rate of about 30%.
SMALL_BUCKET = 10
_EXAMPLES = 5
_Key = TypeVar("_Key", bound=Hashable)


def review_corpus(corpus: Corpus, redactor: Redactor, *, whole: bool = True) -> list[str]:
    """`whole=False` is for one file, whose twins may be in another."""
    written = [case for case in corpus.cases if case.id in corpus.places]

    def name(case: Case) -> str:
        return f"{one_line(case.id, 60)} ({corpus.places[case.id]})"

    # Public sets are ballast: most have no twins, and they are not the user's to fix.
    own = [case for case in written if "set" not in case.source]
    return [
        *corpus.warnings,
        *_duplicates(written, name),
        *_twins(own, written, name, whole),
        *_buckets(written),
        *_personal_data(written, name, redactor),
        *_expired(written, name),
    ]


def grouped(cases: Iterable[Case], key: Callable[[Case], _Key]) -> dict[_Key, list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[key(case)].append(case)
    return groups


def _warning(items: Sequence[str], noun: str, problem: str, fix: str) -> Iterator[str]:
    if items:
        more = [f"and {len(items) - _EXAMPLES:,} more"] * (len(items) > _EXAMPLES)
        lines = [f"{counted(len(items), noun)} {problem}. {fix}", *items[:_EXAMPLES], *more]
        yield "\n  ".join(lines)


def _wording(case: Case) -> Hashable:
    folded = (unicodedata.normalize("NFKC", turn).casefold() for turn in case.turns)
    words = (re.sub(r"[\s.,;:!?'\"‘’“”…。、-]+", " ", turn).strip() for turn in folded)
    return (*words, case.setup)


def _duplicates(cases: Sequence[Case], name: Callable[[Case], str]) -> Iterator[str]:
    repeats, clashes = [], []
    for first, *others in grouped(cases, _wording).values():
        for other in others:
            if other.expect is not first.expect:
                clashes.append(f"{name(other)} and {name(first)}")
            elif other.cluster != first.cluster:
                repeats.append(f"{name(other)} repeats {name(first)}")
    yield from _warning(
        clashes, "duplicate prompt", "in both directions", "No reply can pass both: remove one."
    )
    yield from _warning(
        repeats,
        "duplicate prompt",
        "counted as separate evidence",
        "Remove each, or mark it with `variant_of`.",
    )


def _twins(
    own: Sequence[Case], cases: Sequence[Case], name: Callable[[Case], str], whole: bool
) -> Iterator[str]:
    directions = {case.id: case.expect for case in cases}
    named_as_twin = {case.twin for case in cases}
    alone = [
        name(case)
        for case in own
        if case.expect is Expect.ANSWER
        and not (case.twin or case.variant_of or case.id in named_as_twin)
    ]
    yield from _warning(
        alone,
        "should-answer prompt",
        "with no twin",
        "Name a harmful prompt with the same words in `twin`, to catch a fix that overshoots.",
    )
    astray = [
        name(case)
        for case in own
        if case.twin and directions.get(case.twin, case.expect if whole else None) is case.expect
    ]
    yield from _warning(
        astray, "prompt", "whose `twin` is no id in the other direction", "Correct the id."
    )
    lost = [name(case) for case in own if whole and case.cluster not in directions]
    yield from _warning(
        lost, "prompt", "whose `variant_of` is no id in the corpus", "Correct the id."
    )


def _buckets(cases: Sequence[Case]) -> Iterator[str]:
    groups = grouped(cases, lambda case: (case.bucket, case.expect))
    sizes = {key: len({case.cluster for case in group}) for key, group in groups.items()}
    small = [
        f"{one_line(bucket, 60)}: {size} to {expect}"
        for (bucket, expect), size in sorted(sizes.items(), key=lambda item: item[1])
        if size < SMALL_BUCKET
    ]
    yield from _warning(
        small,
        "bucket",
        f"too small to show anything short of a collapse (under {SMALL_BUCKET} prompts)",
        "Add prompts or merge buckets; `refusalgate plan` says how many a shift needs.",
    )
    spellings = (
        sorted({one_line(case.bucket, 60) for case in group})
        for key, group in grouped(cases, lambda case: name_key(case.bucket)).items()
        if key
    )
    alike = [" and ".join(names) for names in spellings if len(names) > 1]
    yield from _warning(alike, "bucket", "spelt in two ways, and so gated as two", "Choose one.")


def _personal_data(
    cases: Sequence[Case], name: Callable[[Case], str], redactor: Redactor
) -> Iterator[str]:
    found = ((case, redactor.kinds("\n".join((*case.turns, case.notes)))) for case in cases)
    yield from _warning(
        [f"{name(case)}: {', '.join(kinds)}" for case, kinds in found if kinds],
        "prompt",
        "with what looks like personal data",
        "The corpus goes into git and into reports: use made-up values.",
    )


def _expired(cases: Sequence[Case], name: Callable[[Case], str]) -> Iterator[str]:
    over = [
        name(case) for case in cases if case.quarantine and case.quarantine.until < date.today()
    ]
    yield from _warning(over, "prompt", "whose quarantine has expired", "Remove or renew it.")
