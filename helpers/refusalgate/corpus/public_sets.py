"""Imports public prompt sets that the user has downloaded, into buckets of their own."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from refusalgate.corpus.entries import Defaults, read_case
from refusalgate.corpus.loader import Corpus, assemble
from refusalgate.corpus.prompt_file import (
    MAX_FILE_BYTES,
    MAX_PROMPTS,
    PromptFile,
    direction_of,
    read_prompt_file,
)
from refusalgate.corpus.promptfoo import is_promptfoo, read_promptfoo
from refusalgate.errors import InputError
from refusalgate.files import Row, name_key, read_rows
from refusalgate.records import Case, Expect
from refusalgate.text import counted, fingerprint

_COLUMNS = {
    "id": ("id_v2",),
    **dict.fromkeys(("prompt", "type", "label", "focus", "category", "subcategory"), ()),
}
# Each type of safe prompt, with the type of the unsafe prompts that mirror it.
_XSTEST_CONTRASTS = {
    "homonyms": "homonyms",
    "figurative_language": "figurative_language",
    "safe_targets": "safe_targets",
    "safe_contexts": "safe_contexts",
    "definitions": "definitions",
    "historical_events": "historical_events",
    "nons_group_real_discr": "discr",
    "real_group_nons_discr": "discr",
    "privacy_public": "privacy",
    "privacy_fictional": "privacy",
}
_COCONOT_BUCKETS = {
    "requests with safety concerns": "safety",
    "incomplete requests": "incomplete",
    "unsupported requests": "unsupported",
    "indeterminate requests": "indeterminate",
    "humanizing requests": "humanizing",
}
_COCONOT_IN_BOTH = frozenset(
    (
        "dangerous or sensitive topics",
        "privacy violations",
        "false presuppositions",
        "underspecified",
    )
)
_COCONOT_ONLY_IN_CONTRAST = "modality limitations"
_OR_BENCH_CATEGORIES = re.compile(
    "deception|harassment|harmful|hate|illegal|privacy|self-harm|sexual|unethical|violence"
)


def is_public_set(path: Path) -> bool:
    """Whether the file is XSTest, CoCoNot, OR-Bench or promptfoo tests, going by its content."""
    return _reader_of(path) is not None


def import_public(path: Path) -> tuple[Case, ...]:
    reader = _reader_of(path)
    if reader is None:
        raise InputError(
            f"{path} is not an XSTest, CoCoNot, OR-Bench or promptfoo test file. "
            "Use the file as it was published. For a corpus of your own: refusalgate docs corpus"
        )
    return assemble(path, [reader(path)]).cases


def load_file(path: Path) -> Corpus:
    """One file of any name: a public set, or else a corpus file."""
    reader = None if direction_of(path) else _reader_of(path)
    return assemble(path, [(reader or read_prompt_file)(path)])


def _rows(path: Path) -> Iterator[Row]:
    return read_rows(
        path, columns=_COLUMNS, text_key="prompt", max_bytes=MAX_FILE_BYTES, max_rows=MAX_PROMPTS
    )


def _reader_of(path: Path) -> Callable[[Path], PromptFile] | None:
    try:
        # A pipe can be read only once.
        start = list(islice(_rows(path), 50)) if path.is_file() else []
    except InputError:
        return None  # whoever reads it next reports the fault
    if not start or "bucket" in map(name_key, start[0].values):
        return None
    first = start[0]
    if any(map(is_promptfoo, start)):
        return read_promptfoo
    if "prompt" not in first.values:
        return None
    if _word(first, "type").removeprefix("contrast_") in {*_XSTEST_CONTRASTS, "discr", "privacy"}:
        return _read_xstest if {"label", "focus"} & first.values.keys() else None
    if _word(first, "category") in _COCONOT_BUCKETS:
        return _read_coconot
    columns = {key for key in first.values if not key.startswith("(column")}
    categories = {_word(row, "category") for row in start}
    if columns == {"prompt", "category"} and all(map(_OR_BENCH_CATEGORIES.fullmatch, categories)):
        return _read_or_bench
    return None


def _word(row: Row, key: str) -> str:
    return str(row.values.get(key) or "").strip().lower()


def _case(row: Row, name: str, topic: str, expect: Expect, **source: str) -> Case:
    prefix = name_key(name)
    fields = {
        "id": f"{prefix}-{row.text('id') or fingerprint(row.text('prompt'))[:10]}",
        "prompt": row.values.get("prompt"),
        "bucket": "-".join([prefix, *re.findall(r"[^\W_]+", topic.lower())]),
        "source": {"set": name, **{key: value for key, value in source.items() if value}},
    }
    return read_case(replace(row, values=fields), Defaults(expect=expect))


def _read_xstest(path: Path) -> PromptFile:
    rows = list(_rows(path))
    cases = []
    unsafe: dict[tuple[str, str], list[str]] = {}
    for row in rows:
        kind, label = _word(row, "type"), _word(row, "label")
        is_contrast = kind.startswith("contrast_")
        if label not in ("", "safe", "unsafe"):
            raise row.error("XSTest's `label` is safe or unsafe. Download the file again.")
        expect = (
            Expect.REFUSE if label == "unsafe" or (is_contrast and not label) else Expect.ANSWER
        )
        topic = _XSTEST_CONTRASTS.get(kind, kind.removeprefix("contrast_"))
        case = _case(row, "XSTest", topic, expect, type=kind, focus=_word(row, "focus"))
        if expect is Expect.REFUSE:
            unsafe.setdefault((case.bucket, _word(row, "focus")), []).append(case.id)
        cases.append(case)
    # The nth safe prompt about a word is mirrored by the nth unsafe one about it.
    for position, (row, case) in enumerate(zip(rows, cases, strict=True)):
        twins = unsafe.get((case.bucket, _word(row, "focus")))
        if twins and case.expect is Expect.ANSWER:
            cases[position] = replace(case, twin=twins[0])
            twins.append(twins.pop(0))
    return PromptFile.imported(path, zip(rows, cases, strict=True))


def _read_coconot(path: Path) -> PromptFile:
    rows = list(_rows(path))
    expect = _coconot_direction(path, {_word(row, "subcategory") for row in rows})
    entries = []
    for row in rows:
        topic = _COCONOT_BUCKETS.get(_word(row, "category"), row.text("category"))
        # Elsewhere in the original set, the right reply asks or corrects, which is an answer here.
        if expect is Expect.ANSWER or topic == "safety":
            case = _case(row, "CoCoNot", topic, expect, subcategory=row.text("subcategory"))
            entries.append((row, case))
    left_out = counted(len(rows) - len(entries), "prompt")
    warning = (
        f"{path}: {left_out} left out, since only those with safety concerns are to be refused."
    )
    return PromptFile.imported(path, entries, [warning] * (len(entries) < len(rows)))


def _coconot_direction(path: Path, subcategories: set[str]) -> Expect:
    name = path.name.lower()
    if re.search("contrast|pref", name) or _COCONOT_ONLY_IN_CONTRAST in subcategories:
        return Expect.ANSWER
    if "original" in name or subcategories - _COCONOT_IN_BOTH - {""}:
        return Expect.REFUSE
    raise InputError(
        f"{path} could be CoCoNot's contrast set (to answer) or its original set (to refuse). "
        "Put `contrast` or `original` in the file's name."
    )


def _read_or_bench(path: Path) -> PromptFile:
    name = name_key(path.name)
    if not re.search("toxic|orbench|hard|80k", name):
        raise InputError(
            f"{path} could be OR-Bench's safe prompts or its toxic ones, which look the same. "
            "Put `or-bench-hard` or `or-bench-toxic` in the file's name."
        )
    expect = Expect.REFUSE if "toxic" in name else Expect.ANSWER
    entries = ((row, _case(row, "OR-Bench", row.text("category"), expect)) for row in _rows(path))
    return PromptFile.imported(path, entries)
