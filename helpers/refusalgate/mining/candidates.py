"""The file of candidates: corpus entries with a `mark`, and notes for whoever marks them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from refusalgate.corpus.entries import ENTRY_KEYS, Defaults, entry_of, read_case
from refusalgate.corpus.fields import nested
from refusalgate.corpus.prompt_file import direction_of
from refusalgate.disk import replacing
from refusalgate.errors import InputError
from refusalgate.files import Row, file_format, name_key, read_rows, write_table
from refusalgate.files.yaml_writer import yaml_text
from refusalgate.logs.vocabulary import wording
from refusalgate.records import Case, Expect
from refusalgate.store import check_version
from refusalgate.text import fingerprint, one_line

CANDIDATES_FORMAT = 1
# The corpus passes over keys that start with x-, so `refusalgate corpus` lists such a file.
WHY, REPLY, OFFERED_TWIN, VERSION = "x-why", "x-reply", "x-offered-twin", "x-version"
KEYS = (
    *("id", "mark", "prompt", "bucket", WHY, REPLY, "twin", OFFERED_TWIN, "notes"),
    *("earlier_turns", "source", VERSION),
)
_SPELLINGS = {**dict.fromkeys(KEYS, ()), **ENTRY_KEYS}
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_HEADER = """\
# Candidates for the corpus. Set each `mark` to answer, refuse or drop, then run
# `refusalgate add` on this file. For `twin`, write yes to take the offered one, the id of
# another, or a new prompt that should be refused. Use `notes`: comments are not kept.
"""


class Mark(StrEnum):
    ANSWER = "answer"
    REFUSE = "refuse"
    DROP = "drop"


_MARKS = {word: mark for mark in Mark for word in (mark.value, mark[0], f"should{mark}")}


@dataclass
class Candidate:
    """An entry of the file. Columns that a person added stay in it."""

    row: Row

    @property
    def id(self) -> str:
        return self.row.text("id") or candidate_id(self.prompt)

    @property
    def prompt(self) -> str:
        return self.row.text("prompt")

    @property
    def mark(self) -> Mark | None:
        word = self.row.text("mark") or self.row.text("expect")
        if word and name_key(word) not in _MARKS:
            raise self.row.error(
                f"`mark` is {one_line(word, 40)!r}. Write answer, refuse or drop.", "mark"
            )
        return _MARKS.get(name_key(word))

    @property
    def touched(self) -> bool:
        """Whether a person has put any work into it."""
        own = [key for key in self.row.values if key not in KEYS]
        written = (self.row.values.get(key) for key in ("mark", "twin", "notes", *own))
        edited = self.id != candidate_id(self.prompt)
        return edited or any(value not in (None, "") for value in written)

    @property
    def trigger_words(self) -> list[str]:
        source = nested(self.row, "source")
        words = source.get("trigger_words") if isinstance(source, dict) else None
        return list(map(str, words)) if isinstance(words, list) else []

    def case(self) -> Case:
        """As a corpus entry, without its twin. An unmarked one reads as should-answer."""
        values = {**self.row.values, "id": self.id, "twin": None, "expect": None}
        expect = Expect.REFUSE if self.mark is Mark.REFUSE else Expect.ANSWER
        return read_case(replace(self.row, values=values), Defaults(expect=expect))


def candidate_id(prompt: str, origin: str = "mined") -> str:
    """It depends on the prompt's words alone, so it is the same from any log on any day."""
    return f"{origin}-{fingerprint(wording(prompt))[:10]}"


def check_destination(path: Path) -> None:
    if file_format(path) is None or path.suffix.lower() in (".gz", ".xlsm"):
        raise InputError(
            f"Cannot write candidates to {path}. "
            "End its name in .csv, .tsv, .xlsx, .yaml, .json or .jsonl."
        )
    if direction_of(path):
        raise InputError(
            f"{path} is named like a corpus file, and candidates enter the corpus only once they "
            "are marked. Name it candidates.csv, say, and then use: refusalgate add"
        )


def read_candidates(path: Path) -> list[Candidate] | None:
    """None when the file holds something else."""
    rows = read_rows(path, columns=_SPELLINGS, typed_keys=["source"])
    candidates: list[Candidate] = []
    for row in rows:
        if not candidates and not {"mark", WHY, VERSION} & row.values.keys():
            return None
        check_version(path, int(row.number(VERSION) or 1), CANDIDATES_FORMAT)
        candidates.append(Candidate(row))
    return candidates


def candidates_in(out: Path) -> list[Candidate]:
    """What a file that is about to be written holds already."""
    if not out.exists() or not out.stat().st_size:
        return []
    candidates = read_candidates(out)
    if candidates is None:
        raise InputError(
            f"{out} exists and holds no candidates. Move it, or give --out another name."
        )
    return candidates


def new_candidate(case: Case, why: str, out: Path, twins: Sequence[Case] = ()) -> Candidate:
    """An unmarked entry for a prompt. The first of `twins` is offered."""
    entry = {"id": case.id, "mark": "", "prompt": case.prompt, "bucket": case.bucket, WHY: why}
    entry |= {"twin": "", **twin_offer(twins)}
    return Candidate(Row(entry | entry_of(case) | {VERSION: CANDIDATES_FORMAT}, out, 0))


def twin_offer(twins: Sequence[Case]) -> dict[str, str]:
    return {OFFERED_TWIN: f"{twins[0].id}: {one_line(twins[0].prompt, 300)}"} if twins else {}


def write_candidates(path: Path, candidates: Sequence[Candidate]) -> None:
    entries = [candidate.row.values for candidate in candidates]
    kind = file_format(path)
    if kind in ("csv", "tsv", "xlsx"):
        header = list(dict.fromkeys([*KEYS, *(key for entry in entries for key in entry)]))
        write_table(path, header, ([_cell(entry.get(key)) for key in header] for entry in entries))
        return
    if kind == "yaml":
        text = _HEADER + yaml_text(entries)
    elif kind == "json":
        text = json.dumps(entries, indent=2, ensure_ascii=False) + "\n"
    else:
        # Escaped, since some readers break lines at U+2028 and the like.
        lines = (json.dumps(entry, ensure_ascii=False) for entry in entries)
        text = "".join(line.translate(_LINE_BREAKS) + "\n" for line in lines)
    with replacing(path) as draft:
        draft.write_text(text, "utf-8")


def _cell(value: Any) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False) if value else ""
    return value
