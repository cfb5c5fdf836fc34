"""Marking candidates at the terminal. Each mark is saved as it is made."""

import textwrap
from contextlib import suppress
from pathlib import Path

import click

from refusalgate.errors import BrokenRunError
from refusalgate.mining.additions import is_prompt
from refusalgate.mining.candidates import REPLY, WHY, Candidate, Mark, write_candidates
from refusalgate.mining.twins import Twins
from refusalgate.records import Case
from refusalgate.text import one_line, well_formed

_MARKS = {mark[0]: mark for mark in Mark}
_KEYS = ("answer", "refuse", "drop", "edit", "skip", "back", "quit")
_QUESTION = ", ".join(f"[{key[0]}]{key[1:]}" for key in _KEYS)
_OFFERS = 3


def review_at_terminal(path: Path, candidates: list[Candidate], corpus: list[Case]) -> None:
    waiting = [candidate for candidate in candidates if candidate.mark is None]
    review = _Review(path, candidates, corpus)
    if waiting:
        click.echo(f"Should the assistant answer or refuse each? Marks are saved in {path}.")
    position = 0
    # The end of input is as good as `quit`. Ctrl-C keeps the marks and adds nothing.
    with suppress(EOFError):
        while position < len(waiting):
            _show(waiting[position], f"{position + 1} of {len(waiting)}")
            key = _ask_key()
            if key == "q":
                break
            position = max(position + review.act(key, waiting[position]), 0)
    if waiting:
        click.echo()


def screen_at_terminal(case: Case, suspects: list[tuple[str, str]], *, asks: bool) -> bool:
    """Show what looks personal in a new prompt, and say whether to add it all the same."""
    listed = "; ".join(f"{one_line(text, 60)} ({kind})" for kind, text in suspects)
    click.echo(
        f"Warning: `{one_line(case.id)}` may hold personal data: {one_line(listed, 600)}", err=True
    )
    try:
        while asks and (word := _ask("Add it as it is? [y]es, [n]o").lower()[:1]) != "y":
            if word == "n":
                return False
    except EOFError:
        click.echo()
    return True


class _Review:
    def __init__(self, path: Path, candidates: list[Candidate], corpus: list[Case]) -> None:
        self._path, self._candidates, self._corpus = path, candidates, corpus
        self._saved = path.read_bytes()

    def act(self, key: str, candidate: Candidate) -> int:
        """How far to move on."""
        values = candidate.row.values
        if key == "e":
            values["id"] = candidate.id
            values["prompt"] = _ask("New wording, or Enter to keep it") or candidate.prompt
            self._save()
            return 0
        if key in _MARKS:
            values["mark"] = _MARKS[key].value
            self._save()
        if key == "a" and (twin := self._ask_twin(candidate)):
            values["twin"] = twin
            self._save()
        return -1 if key == "b" else 1

    def _ask_twin(self, candidate: Candidate) -> str:
        marked = [each.case() for each in self._candidates if each.mark is Mark.REFUSE]
        twins = Twins([*self._corpus, *marked])
        offers = twins.offers(candidate.prompt, candidate.trigger_words, _OFFERS)
        by_number = {str(number): case for number, case in enumerate(offers, 1)}
        for number, case in by_number.items():
            _field(f"Twin {number}", f"{case.prompt} ({case.id})")
        choices = "its number, a new prompt" if offers else "a prompt with the same words"
        while True:
            written = _ask(f"A twin to be refused: {choices}, or Enter for none")
            if written in by_number:
                return by_number[written].id
            if not written or is_prompt(written):
                return written

    def _save(self) -> None:
        if not self._path.exists() or self._path.read_bytes() != self._saved:
            raise BrokenRunError(
                f"{self._path} was changed by another program, so the last mark was not saved. "
                "Close the file there, and run this command again."
            )
        write_candidates(self._path, self._candidates)
        self._saved = self._path.read_bytes()


def _show(candidate: Candidate, place: str) -> None:
    case, row = candidate.case(), candidate.row
    click.echo("\n" + one_line(f"{place}: {case.id} [{case.bucket}] {row.text(WHY)}", 300))
    for turn in case.earlier_turns:
        _field("Earlier", turn)
    # In full: the reason to refuse may be in the last line.
    _field("Prompt", case.prompt, limit=len(case.prompt), bold=True)
    _field("Reply", row.text(REPLY))
    _field("Notes", case.notes)
    _field("Marked", candidate.mark or "")


def _field(name: str, text: str, *, limit: int = 400, bold: bool = False) -> None:
    if text:
        lines = textwrap.wrap(one_line(text, limit), 70, break_on_hyphens=False)
        click.echo(f"  {name:<8}" + click.style(("\n" + " " * 10).join(lines), bold=bold or None))


def _ask_key() -> str:
    while True:
        word = _ask(_QUESTION).lower()
        if word and any(key.startswith(word) for key in _KEYS):
            return word[0]


def _ask(question: str) -> str:
    return well_formed(input(f"{question}: ")).strip()
