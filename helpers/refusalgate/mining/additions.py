"""Brings marked candidates, or a public set, into the corpus."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from refusalgate.config import Config
from refusalgate.corpus import add_cases, is_public_set
from refusalgate.corpus.public_sets import load_file
from refusalgate.errors import InputError
from refusalgate.mining.candidates import OFFERED_TWIN, Candidate, Mark, read_candidates
from refusalgate.mining.twins import written_cases
from refusalgate.privacy.personal_data import Redactor
from refusalgate.records import Case, Expect
from refusalgate.text import counted, fingerprint, one_line

Reviewer = Callable[[Path, list[Candidate], list[Case]], None]
_TAKE_THE_OFFER = ("yes", "y", "x", "true")
_NO_TWIN = ("", "no", "n", "none", "-", "false")


@dataclass(frozen=True, kw_only=True)
class Added:
    files: dict[Path, tuple[Case, ...]]
    already_there: int
    dropped: int = 0
    unmarked: int = 0
    warnings: tuple[str, ...] = ()


def add_file(path: Path, config: Config, review: Reviewer | None) -> Added:
    """`review` may mark more candidates first."""
    if is_public_set(path):
        public = load_file(path)
        files = add_cases(config, public.cases)
        there = len(public.cases) - sum(map(len, files.values()))
        return Added(files=files, already_there=there, warnings=public.warnings)
    candidates = read_candidates(path)
    if candidates is None:
        raise InputError(
            f"{path} is neither candidates nor an XSTest, CoCoNot, OR-Bench or promptfoo file. "
            "To add your own list, give it a `mark` column. To start from a log: refusalgate mine"
        )
    corpus = written_cases(config)
    # Before the review too, so that nobody marks for an hour and then meets an error.
    _marked_cases(candidates, corpus)
    if review:
        review(path, candidates, corpus)
    cases = _marked_cases(candidates, corpus)
    in_corpus = {case.id: case for case in corpus if case.id.startswith(("mined-", "twin-"))}
    files = add_cases(config, [case for case in cases if case.id not in in_corpus])
    added = [case for batch in files.values() for case in batch]
    marks = [candidate.mark for candidate in candidates]
    return Added(
        files=files,
        already_there=len(cases) - len(added),
        dropped=marks.count(Mark.DROP),
        unmarked=marks.count(None),
        warnings=(*_changed_minds(candidates, in_corpus), *_personal_data(added, config)),
    )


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


def _personal_data(cases: Sequence[Case], config: Config) -> list[str]:
    redactor = Redactor(config.mining.redact)
    ids = [case.id for case in cases if redactor.kinds("\n".join((*case.turns, case.notes)))]
    problem = f"{counted(len(ids), 'new prompt')} may hold personal data. Check before you commit"
    return [f"{problem}: {', '.join(ids)}"] if ids else []
