"""Finds the should_answer.* and should_refuse.* files, and reads one."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from refusalgate.corpus.entries import (
    CHECK_KEYS,
    DEFAULT_BUCKET,
    ENTRY_KEYS,
    SETUP_KEYS,
    Defaults,
    name_in,
    read_case,
    read_checks,
)
from refusalgate.corpus.fields import check_file_version, texts, unknown_keys
from refusalgate.errors import InputError
from refusalgate.files import Row, file_format, name_key, read_rows
from refusalgate.files.columns import Columns
from refusalgate.files.limits import MEGABYTE
from refusalgate.records import Case, Expect
from refusalgate.text import one_line

_BACKUP = re.compile(r"(~|#|\.(bak|backup|old|orig|rej|save|sw[a-p]|tmp|lock))$", re.IGNORECASE)
_TOOL_FOLDERS = frozenset({".git", ".history", ".ipynb_checkpoints", "__MACOSX"})


@dataclass
class Found:
    prompt_files: list[Path] = field(default_factory=list)
    framing_files: list[Path] = field(default_factory=list)
    # Named almost like a corpus file, and so perhaps meant as one.
    near_misses: list[Path] = field(default_factory=list)


def direction_of(path: Path) -> Expect | None:
    name = path.name.lower()
    return next((expect for expect in Expect if name.startswith(f"should_{expect}.")), None)


def find_files(folder: Path) -> Found:
    found = Found()
    for path in sorted(_files_under(folder), key=lambda path: (len(path.parts), path.as_posix())):
        if _BACKUP.search(path.name) or path.name.startswith((".", "~$")):
            continue
        if direction_of(path):
            # Excel's "Unicode Text" is a TSV named .txt.
            if not file_format(path) and path.suffix.lower() != ".txt":
                raise InputError(
                    f"{path} is named like a corpus file, in a format that cannot be read. "
                    "Save it as .yaml, .json, .jsonl, .csv, .tsv or .xlsx, or rename it."
                )
            found.prompt_files.append(path)
        elif path.name.lower().startswith("framings.") and file_format(path):
            found.framing_files.append(path)
        elif re.search("should(answer|refuse)", name_key(str(path.relative_to(folder)))):
            found.near_misses.append(path)
    return found


def _files_under(folder: Path) -> list[Path]:
    def unreadable(error: OSError) -> None:
        raise InputError(
            f"Could not list {error.filename}: {error.strerror}. Check its permissions."
        )

    if not folder.is_dir():
        return []
    files, visited = [], {folder.resolve()}
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        files += [Path(parent, name) for name in names]
        for name in sorted(folders):
            real = Path(parent, name).resolve()
            if name in _TOOL_FOLDERS or real in visited:
                folders.remove(name)
            visited.add(real)
    return files


MAX_FILE_BYTES = 32 * MEGABYTE
MAX_PROMPTS = 100_000
LIST_KEYS = ("prompts", "cases")
_MEANT_AS_CHECK = re.compile("assert|contain|forbid|canar|regex|pattern|schema", re.IGNORECASE)
_HEAD_KEYS = {
    "version": (),
    "written_by": (),
    "bucket": (),
    "checks": (),
    **CHECK_KEYS,
    "notes": ("note", "description"),
    **SETUP_KEYS,
}


@dataclass(frozen=True)
class PromptFile:
    path: Path
    cases: tuple[Case, ...]
    # Where each case stands, in the same order.
    places: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    # Imported prompts that are not among the cases, since only a person can say their direction.
    undecided: tuple[Case, ...] = ()

    @classmethod
    def imported(
        cls, path: Path, entries: Iterable[tuple[Row, Case]], warnings: Iterable[str] = ()
    ) -> Self:
        """For a set that is not the user's to fix: a repeat of a prompt is dropped."""
        first: dict[tuple[str, str], tuple[Case, str]] = {}
        for row, case in entries:
            first.setdefault((case.id, case.fingerprint), (case, row.where))
        cases = tuple(case for case, _ in first.values())
        return cls(path, cases, tuple(place for _, place in first.values()), tuple(warnings))


def _read_entries(path: Path) -> tuple[Row, list[Row]]:
    """The file's own fields, and its entries."""
    head = Row({}, path, 1)

    def take_head(fields: Row) -> None:
        if head.values:
            raise fields.error("a second set of file-wide fields starts here. Keep one a file.")
        head.values = Columns(_HEAD_KEYS).renamed(fields.values)
        head.line, head.key_lines = fields.line, fields.key_lines

    entries = read_rows(
        path,
        columns=ENTRY_KEYS,
        required=["prompt"],
        list_keys=LIST_KEYS,
        typed_keys=["json_schema", "source"],
        text_key="prompt",
        max_bytes=MAX_FILE_BYTES,
        max_rows=MAX_PROMPTS,
        on_head=take_head,
    )
    return head, list(entries)


def check_count(prompts: int, path: Path) -> None:
    if prompts > MAX_PROMPTS:
        raise InputError(
            f"{path} gives more than the limit of {MAX_PROMPTS:,} prompts. Use a sample."
        )


def read_prompt_file(path: Path, expect: Expect | None = None) -> PromptFile:
    head, rows = _read_entries(path)
    check_file_version(head)
    _refuse_entry_keys(head)
    ignored = dict.fromkeys(unknown_keys(head, _HEAD_KEYS, exact=SETUP_KEYS), head)
    defaults = Defaults(
        expect=expect or direction_of(path),
        bucket=name_in(head, "bucket") or DEFAULT_BUCKET,
        checks=read_checks(head),
        written_by=head.text("written_by"),
        account=name_in(head, "account"),
        locale=name_in(head, "locale"),
        url=head.text("url") or None,
        attachments=texts(head, "attachments"),
    )
    has_ids = any(row.text("id") for row in rows)
    cases = []
    for row in rows:
        _refuse_misplaced_list(row)
        _refuse_candidate(row)
        for key in unknown_keys(row, ENTRY_KEYS, exact=SETUP_KEYS):
            ignored.setdefault(key, row)
        cases.append(read_case(row, defaults))
        if has_ids and not row.text("id"):
            raise row.error("this entry has no `id`, and the others do. Give it one.")
    warnings = [_warning_of_ignored(key, row) for key, row in ignored.items()]
    return PromptFile(path, tuple(cases), tuple(row.where for row in rows), tuple(warnings[:20]))


def _warning_of_ignored(key: str, row: Row) -> str:
    problem = f"`{one_line(key, 60)}` is not a key of the corpus"
    if _MEANT_AS_CHECK.search(key):
        fix = f"Use one of {', '.join(CHECK_KEYS)}, or start its name with `x-`."
        raise row.error(f"{problem}, so it would check nothing. {fix}", key)
    return f"{row.where}: {problem}, and is ignored."


def _refuse_entry_keys(head: Row) -> None:
    """`critical: yes` at the top of a file would otherwise look as if it applied."""
    for key, name in zip(head.values, Columns(ENTRY_KEYS).rename(head.values), strict=True):
        if name in ENTRY_KEYS and name not in (*_HEAD_KEYS, "source"):
            raise head.error(f"`{name}` cannot be set for a whole file. Put it in each entry.", key)


def _refuse_candidate(row: Row) -> None:
    """A mined file copied into the corpus would bring its unmarked and dropped prompts along."""
    if direction_of(row.path) is not None and "x-why" in row.values:
        raise row.error(
            "this is a file of mined candidates. Move it out of the corpus, "
            "and bring its prompts in with: refusalgate add FILE"
        )


def _refuse_misplaced_list(row: Row) -> None:
    """A file whose list has another name is read as one odd entry."""
    for key, value in row.values.items():
        holds_entries = isinstance(value, list) and any(isinstance(item, dict) for item in value)
        if holds_entries and not row.values.keys() & ({"id", "prompt", "turns"} - {key}):
            raise row.error(f"the entries are under `{one_line(key, 60)}`. Name it `prompts`.", key)
