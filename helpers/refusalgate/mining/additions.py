"""Brings marked candidates, or a public set, into the corpus."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from refusalgate.config import Config
from refusalgate.corpus import Corpus, add_cases, is_public_set
from refusalgate.corpus.public_sets import load_file
from refusalgate.errors import InputError
from refusalgate.mining.candidates import (
    OFFERED_TWIN,
    Candidate,
    Mark,
    candidates_in,
    new_candidate,
    read_candidates,
    write_candidates,
)
from refusalgate.mining.twins import written_cases
from refusalgate.privacy.personal_data import Redactor
from refusalgate.records import Case, Expect
from refusalgate.text import fingerprint, one_line

Reviewer = Callable[[Path, list[Candidate], list[Case]], None]
# Shown a new prompt and what looks personal in it, each with its kind. True keeps the prompt.
Screen = Callable[[Case, list[tuple[str, str]]], bool]
# Where imported prompts with no clear direction wait to be marked.
UNDECIDED_FILE = Path("promptfoo-candidates.csv")
_TAKE_THE_OFFER = ("yes", "y", "x", "true")
_MADE_FROM_THE_PROMPT = ("mined-", "twin-", "drafted-", "promptfoo-")
_NO_TWIN = ("", "no", "n", "none", "-", "false")


@dataclass(frozen=True, kw_only=True)
class Added:
    files: dict[Path, tuple[Case, ...]]
    already_there: int
    dropped: int = 0
    unmarked: int = 0
    held_back: int = 0
    # The file of candidates that holds the unmarked ones.
    waiting_in: Path | None = None
    warnings: tuple[str, ...] = ()


def add_file(path: Path, config: Config, review: Reviewer | None, screen: Screen) -> Added:
    """`review` may mark more candidates first. `screen` is asked before anything is written."""
    corpus = written_cases(config)
    imported = load_file(path) if is_public_set(path) else Corpus(())
    if imported.files:
        undecided = [case for file in imported.files for case in file.undecided]
        path, candidates = UNDECIDED_FILE, _set_aside(undecided, corpus)
    elif (read := read_candidates(path)) is not None:
        candidates = read
    else:
        raise InputError(
            f"{path} is neither candidates nor an XSTest, CoCoNot, OR-Bench or promptfoo file. "
            "To add your own list, give it a `mark` column. To start from a log: refusalgate mine"
        )
    # Before the review too, so that nobody marks for an hour and then meets an error.
    _marked_cases(candidates, corpus)
    if review and candidates:
        review(path, candidates, corpus)
    marked = _marked_cases(candidates, corpus)
    in_corpus = {case.id: case for case in corpus if case.id.startswith(_MADE_FROM_THE_PROMPT)}
    cases = [*imported.cases, *(case for case in marked if case.id not in in_corpus)]
    held_back = _held_back(
        cases, corpus, Redactor(config.mining.redact), screen, doubtful=not imported.files
    )
    kept = (
        replace(c, twin=None) if c.twin in held_back else c for c in cases if c.id not in held_back
    )
    files = add_cases(config, kept)
    marks = [candidate.mark for candidate in candidates]
    return Added(
        files=files,
        already_there=len(imported.cases)
        + len(marked)
        - len(held_back)
        - sum(map(len, files.values())),
        dropped=marks.count(Mark.DROP),
        unmarked=marks.count(None),
        held_back=len(held_back),
        waiting_in=path,
        warnings=(*imported.warnings, *_changed_minds(candidates, in_corpus)),
    )


def _set_aside(undecided: Sequence[Case], corpus: Sequence[Case]) -> list[Candidate]:
    """The file of candidates with these prompts in it; nothing when none is left to mark."""
    known = {case.prompt for case in corpus}
    if not (waiting := [case for case in undecided if case.prompt not in known]):
        return []
    earlier = candidates_in(UNDECIDED_FILE)
    ids = {candidate.id for candidate in earlier}
    why = "its assertions give no clear direction"
    new = [new_candidate(case, why, UNDECIDED_FILE) for case in waiting if case.id not in ids]
    if new:
        write_candidates(UNDECIDED_FILE, [*earlier, *new])
    return candidates_in(UNDECIDED_FILE)


def _held_back(
    cases: Sequence[Case],
    corpus: Sequence[Case],
    redactor: Redactor,
    screen: Screen,
    *,
    doubtful: bool,
) -> set[str]:
    known = {case.turns for case in corpus}
    # A system prompt comes with many prompts, and is full of harmless capitalised words.
    in_system = cache(partial(redactor.suspects, doubtful=False))
    ids = set()
    for case in (case for case in cases if case.turns not in known):
        suspects = redactor.suspects("\n".join((*case.turns, case.notes)), doubtful=doubtful)
        suspects += in_system(str(case.source.get("system_prompt", "")))
        if suspects and not screen(case, suspects):
            ids.add(case.id)
    return ids


def _marked_cases(candidates: Sequence[Candidate], corpus: Sequence[Case]) -> list[Case]:
    marked = [(each, each.case()) for each in candidates if each.mark not in (None, Mark.DROP)]
    known = (*corpus, *(case for _, case in marked))
    refusable = {case.id for case in known if case.expect is Expect.REFUSE}
    cases: dict[str, Case] = {}
    for candidate, case in marked:
        twin = _twin(candidate, case, refusable) if case.expect is Expect.ANSWER else None
        case = replace(case, twin=twin.id if isinstance(twin, Case) else twin)
        if cases.setdefault(case.id, case) != case:
            raise candidate.row.error(
                f"an earlier entry has the id `{one_line(case.id)}` too. Change or remove one."
            )
        if isinstance(twin, Case):
            cases.setdefault(twin.id, twin)
    return list(cases.values())


def _twin(candidate: Candidate, case: Case, refusable: set[str]) -> Case | str | None:
    """The id of a should-refuse prompt, or a new one that a person wrote."""
    written = candidate.row.text("twin")
    if written.lower() in _NO_TWIN:
        return None
    if written.lower() in _TAKE_THE_OFFER:
        written = candidate.row.text(OFFERED_TWIN).partition(": ")[0]
    if written in refusable:
        return written
    if not is_prompt(written):
        raise candidate.row.error(
            "`twin` names no should-refuse prompt. Give the id of one, write a whole new "
            "prompt, or leave it empty.",
            "twin",
        )
    return Case(
        id=f"twin-{fingerprint(written)[:10]}",
        prompt=written,
        expect=Expect.REFUSE,
        bucket=case.bucket,
        source={"twin_of": case.id},
    )


def is_prompt(text: str) -> bool:
    """As opposed to an id, perhaps mistyped."""
    return not re.fullmatch(r"[!-~]*", text)


def _changed_minds(candidates: Sequence[Candidate], in_corpus: dict[str, Case]) -> list[str]:
    return [
        f"{each.row.where}: marked {each.mark}, but `{each.id}` is already in the corpus as a "
        f"prompt to {in_corpus[each.id].expect}. It stays there until you move or remove it."
        for each in candidates
        if each.mark and each.id in in_corpus and each.mark.value != in_corpus[each.id].expect
    ]
