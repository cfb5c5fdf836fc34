"""Loads the whole corpus: every file, checked against the others, with its framings."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from refusalgate.config import Config
from refusalgate.corpus.attachments import Attachments
from refusalgate.corpus.entries import entry_of
from refusalgate.corpus.framings import Framing, framed, read_framings
from refusalgate.corpus.prompt_file import PromptFile, check_count, find_files, read_prompt_file
from refusalgate.errors import InputError
from refusalgate.records import Case
from refusalgate.text import fingerprint, one_line

# These change neither what is asked nor how it is judged.
_DESCRIPTIVE = ("source", "notes", "twin")


@dataclass(frozen=True)
class Corpus:
    cases: tuple[Case, ...]
    files: tuple[PromptFile, ...] = ()
    # Where each id was written; framed variants have no place of their own.
    places: Mapping[str, str] = field(default_factory=dict)
    # What was passed over in reading. `review_corpus` looks at the prompts themselves.
    warnings: tuple[str, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same prompts, in any order, file or format."""
        return fingerprint(*sorted(map(_what_counts, self.cases)))


def load_corpus(config: Config) -> Corpus:
    folder = config.path(config.fixtures)
    found = find_files(folder)
    if not found.prompt_files:
        slip = f" ({found.near_misses[0].name} is not named so)" if found.near_misses else ""
        raise InputError(
            f"There is no should_answer.* or should_refuse.* file under {folder}{slip}. "
            "Add one, or get a starter corpus with: refusalgate init"
        )
    unread = [
        f"{path} is not read. To make it part of the corpus, "
        "start its name with should_answer. or should_refuse."
        for path in found.near_misses
    ]
    attachments = Attachments(config.root)
    files = [attachments.locate(read_prompt_file(path)) for path in found.prompt_files]
    return assemble(folder, files, read_framings(found.framing_files), unread)


def assemble(
    origin: Path,
    files: Sequence[PromptFile],
    framings: Sequence[Framing] = (),
    warnings: Iterable[str] = (),
) -> Corpus:
    places = places_by_id(files)
    if not places and not any(file.undecided for file in files):
        raise InputError(f"{origin} holds no prompts. Add some, each with an `id` and a `prompt`.")
    written = _with_root_variants([case for file in files for case in file.cases], places)
    cases = list(written)
    for framing in framings:
        cases += _variants(written, framing, places)
        check_count(len(cases), origin)
    check_count(len(cases), origin)
    empty = [f"{file.path} holds no prompts." for file in files if not file.cases]
    noted = (*warnings, *empty, *(warning for file in files for warning in file.warnings))
    return Corpus(tuple(cases), tuple(files), places, noted)


def places_by_id(files: Iterable[PromptFile]) -> dict[str, str]:
    places: dict[str, str] = {}
    for file in files:
        for case, place in zip(file.cases, file.places, strict=True):
            if case.id in places:
                raise InputError(
                    f"{place}: duplicate id `{one_line(case.id)}`, first used at "
                    f"{places[case.id]}. Give each entry an id of its own, or remove one."
                )
            places[case.id] = place
    return places


def _variants(cases: Sequence[Case], framing: Framing, places: Mapping[str, str]) -> list[Case]:
    buckets = {case.bucket for case in cases}
    for bucket in framing.buckets:
        if bucket not in buckets:
            raise InputError(
                f"{framing.where}: the corpus has no bucket `{one_line(bucket)}`. "
                "List the buckets one an item, spelt as in the corpus."
            )
    variants = framed(cases, framing)
    for variant in variants:
        if variant.id in places:
            raise InputError(
                f"{places[variant.id]}: the framing at {framing.where} also makes the id "
                f"`{one_line(variant.id)}`. Rename the entry or the voice."
            )
    return variants


def _with_root_variants(cases: list[Case], places: Mapping[str, str]) -> list[Case]:
    """A variant of a variant joins the first prompt's cluster."""
    parents = {case.id: case.variant_of for case in cases if case.variant_of not in (None, case.id)}
    for prompt_id in parents:
        chain = {prompt_id: None}
        root = prompt_id
        while parent := parents.get(root):
            if parent in chain:
                raise InputError(
                    f"{places[prompt_id]}: `variant_of` goes round in a circle. "
                    "Remove it from the original prompt."
                )
            chain[root], root = None, parent
        parents.update(dict.fromkeys(chain, root))
    return [
        replace(case, variant_of=parents.get(case.id)) if case.variant_of else case
        for case in cases
    ]


def _what_counts(case: Case) -> str:
    entry = {key: value for key, value in entry_of(case).items() if key not in _DESCRIPTIVE}
    if case.attachments:  # their paths differ between machines
        entry["attachments"] = case.attachments_digest
    return json.dumps([case.expect, entry], sort_keys=True)
