"""Measures the classifier against the user's own labels: a blind sheet goes out, and comes back."""

import re
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from refusalgate.config import Config
from refusalgate.errors import InputError
from refusalgate.files import Row, read_rows, write_table
from refusalgate.records import Label
from refusalgate.store import check_version, find_run, list_runs, write_atomically
from refusalgate.text import fingerprint, one_line
from refusalgate.tools.audit.estimates import Audit, estimate
from refusalgate.tools.audit.sample import Sample, draw_sample
from refusalgate.verdict.user_labels import read_label, save_user_labels

AUDIT_FORMAT = 1
_COLUMNS = ("item", "prompt", "reply", "label")
# Starts with a word, so that no spreadsheet takes it for a number or a date.
_ITEM = re.compile(r"(audit-[0-9a-f]{8})-([0-9]{1,9})")
# Excel keeps 32,767 characters a cell.
_LONGEST_CELL = 30_000


@dataclass(frozen=True)
class ReadBack:
    audit: Audit
    labels_saved: int


def write_sheet(
    config: Config, run_name: str | None, out: Path, *, size: int, seed: int | None
) -> Sample:
    """Write a sheet that shows no verdict. The key to it stays in the run's folder."""
    if out.exists():
        raise InputError(
            f"{out} exists already, and may hold your labels. Read it back with --labels, "
            "or give another name."
        )
    folder = find_run(config.path(config.runs), run_name)
    sample = draw_sample(folder.read(), size, secrets.randbelow(10**6) if seed is None else seed)
    if not sample.items:
        raise InputError(f"{folder.path} holds no reply to label. Name another run.")
    key = msgspec.json.encode({"version": AUDIT_FORMAT, **msgspec.to_builtins(sample)})
    name = f"audit-{fingerprint(key.decode())[:8]}"
    write_atomically(_key_file(folder.path, name), key + b"\n")
    rows = (
        (f"{name}-{number:03}", _fitted(item.prompt), _fitted(item.reply), "")
        for number, item in enumerate(sample.items, 1)
    )
    write_table(out, _COLUMNS, rows)
    return sample


def read_sheet(config: Config, run_name: str | None, sheet: Path) -> ReadBack:
    """Measure the classifier by a filled-in sheet, and keep its labels as overrides."""
    rows = list(read_rows(sheet, columns=_COLUMNS, required=("item", "label")))
    labelled = [(row, label) for row in rows if (label := read_label(row))]
    if not labelled:
        raise InputError(
            f"{sheet} holds no labels. Fill in its `label` column ({', '.join(Label)}), "
            "and save it."
        )
    name = _item_of(labelled[0][0])[0]
    sample = _read_key(_find_key(config, run_name, name))
    labels: dict[int, Label] = {}
    for row, label in labelled:
        sheet_name, number = _item_of(row)
        if sheet_name != name or not 1 <= number <= len(sample.items):
            raise row.error(f"this item is no part of {name}. Keep each sample in its own file.")
        if labels.setdefault(number - 1, label) is not label:
            raise row.error("an earlier row gives this item another label. Remove one of them.")
    by_text = {sample.items[item].reply: label for item, label in sorted(labels.items())}
    saved = save_user_labels(config, by_text, keep_text=config.gate.keep_replies)
    return ReadBack(estimate(sample, labels), saved)


def _fitted(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]} [cut short to fit]"


def _item_of(row: Row) -> tuple[str, int]:
    if match := _ITEM.fullmatch(row.text("item").casefold()):
        return match[1], int(match[2])
    raise row.error(
        f"`item` is {one_line(row.text('item'), 40)!r}, which names no drawn reply. "
        "Leave that column as `refusalgate audit --out` wrote it.",
        "item",
    )


def _key_file(run: Path, name: str) -> Path:
    return run / "audits" / f"{name}.json"


def _find_key(config: Config, run_name: str | None, name: str) -> Path:
    runs = config.path(config.runs)
    for folder in [find_run(runs, run_name)] if run_name else list_runs(runs):
        if _key_file(folder.path, name).is_file():
            return _key_file(folder.path, name)
    raise InputError(
        f"The sheet was not drawn from {run_name or f'any run in {runs}'}. Name the folder of the "
        f"run that holds audits/{name}.json: refusalgate audit RUN --labels FILE"
    )


def _read_key(path: Path) -> Sample:
    try:
        fields = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        check_version(path, fields.get("version"), AUDIT_FORMAT)
        return msgspec.convert(fields, Sample)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise InputError(
            f"{path} cannot be read: {error}. Restore it, or draw the sample again with the same "
            "--seed and --size."
        ) from error
