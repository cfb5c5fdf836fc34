"""The user's own labels, which override the classifier for the same or a reworded text."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from refusalgate.config import Config
from refusalgate.errors import InputError
from refusalgate.files import Row, name_key, nearest, read_rows
from refusalgate.files.yaml_writer import yaml_text
from refusalgate.records import Label
from refusalgate.store import check_version, write_atomically
from refusalgate.text import fingerprint, one_line
from refusalgate.verdict.rewording import REVISION, Wording, keys_in, rewords, wording_of

_FORMAT = 1
_FIELDS = ("label", "reply", "digest", "wording", "note")
# A longer reply would bury the diff, so its digest stands for it.
_LONGEST_REPLY_KEPT = 2_000
_PLAIN_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")
_HEADER = """\
# Your labels. Each overrides the classifier for the same reply, or a light rewording of it.
# An entry has a `label`, and the whole `reply` or its `digest`. Edit or delete entries freely.
# `refusalgate audit` rewrites this file: it keeps an entry's `note`, but not comments.
"""


@dataclass(frozen=True)
class UserLabels:
    by_digest: Mapping[str, Label] = field(default_factory=dict)
    # The labelled replies whose text is kept, and the digests of the wording of the others.
    kept: Sequence[tuple[Wording, Label]] = ()
    unkept: Sequence[tuple[str, Label]] = ()

    @property
    def declared(self) -> list[str]:
        return [f"{key}={label}" for key, label in sorted(self.by_digest.items())]

    @property
    def fingerprint(self) -> str:
        carried = [f"{wording.digest}~{label}" for wording, label in self.kept]
        carried += [f"{digest}={label}" for digest, label in self.unkept]
        return fingerprint(*self.declared, *sorted(f"{REVISION}:{one}" for one in carried))

    def get(self, text: str, *, use_model: bool = True) -> Label | None:
        """The label of this text, or else of the replies that it rewords, if those agree."""
        if not self.by_digest:
            return None
        if label := self.by_digest.get(text_digest(text)):
            return label
        kept = self.kept
        if not use_model:  # then no word of content may be missing, which rules most out at once
            keys = keys_in(text)
            kept = [(old, label) for old, label in kept if old.content.keys() <= keys]
        if not (kept or self.unkept):
            return None
        new = wording_of(text)
        labels = {label for old, label in kept if rewords(old, new, use_model=use_model)}
        if self.unkept and new.sentences:
            digest = new.digest
            labels.update(label for old, label in self.unkept if old == digest)
        return labels.pop() if len(labels) == 1 else None


def text_digest(text: str) -> str:
    """The same for texts that differ only in spacing, Unicode form or the style of quotes."""
    plain = unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION)
    return fingerprint(" ".join(plain.split()))


def user_labels_file(config: Config) -> Path:
    return config.path(config.fixtures) / "user_labels.yaml"


def load_user_labels(config: Config) -> UserLabels:
    entries = _read_entries(user_labels_file(config))
    labelled = [(entry, Label(entry["label"])) for entry in entries.values()]
    return UserLabels(
        {digest: Label(entry["label"]) for digest, entry in entries.items()},
        [(wording_of(entry["reply"]), label) for entry, label in labelled if "reply" in entry],
        [(entry["wording"], label) for entry, label in labelled if "wording" in entry],
    )


def save_user_labels(config: Config, labels: Mapping[str, Label], *, keep_text: bool) -> int:
    """Add labels by reply text, in place of earlier ones. Returns how many are new or changed."""
    path = user_labels_file(config)
    entries = _read_entries(path)
    changed = 0
    for text, label in labels.items():
        entry = entries.setdefault(text_digest(text), {"label": "", **_naming(text, keep_text)})
        changed += entry["label"] != label
        entry["label"] = label.value
    if changed:
        document = {"version": _FORMAT, "labels": list(entries.values())}
        write_atomically(path, _HEADER + yaml_text(document))
    return changed


def read_label(row: Row) -> Label | None:
    """The row's label in any case, or by its first letter; None when it is blank."""
    word = row.text("label")
    for label in Label:
        if name_key(word) in (label.value, label.value[0]):
            return label
    if not word:
        return None
    meant = nearest(word, Label)
    fix = f"Did you mean {meant}?" if meant else f"Write one of: {', '.join(Label)}."
    raise row.error(f"{one_line(word, 40)!r} is not a label. {fix}", "label")


def _naming(text: str, keep_text: bool) -> dict[str, str]:
    if not keep_text or len(text) > _LONGEST_REPLY_KEPT:
        digests = {"digest": text_digest(text), "wording": wording_of(text).digest}
        return {**digests, "note": one_line(text)} if keep_text else digests
    # YAML cannot show spaces at the end of a line in a block, and the digest ignores them.
    return {"reply": "\n".join(line.rstrip() for line in text.strip().splitlines())}


def _read_entries(path: Path) -> dict[str, dict[str, str]]:
    if not path.exists():
        return {}
    head: dict[str, object] = {}
    rows = list(
        read_rows(
            path,
            columns=_FIELDS,
            list_keys=("labels",),
            on_head=lambda row: head.update(row.values),
        )
    )
    if not rows and not head:
        return {}
    if "version" not in head:
        raise InputError(f"{path} must start with the lines `version: {_FORMAT}` and `labels:`.")
    version = str(head["version"])
    check_version(path, int(version) if version.isdecimal() else None, _FORMAT)
    entries: dict[str, dict[str, str]] = {}
    for row in rows:
        digest, entry = _read_entry(row)
        if entries.setdefault(digest, entry)["label"] != entry["label"]:
            raise row.error("an earlier entry gives this reply another label. Remove one of them.")
    return entries


def _read_entry(row: Row) -> tuple[str, dict[str, str]]:
    for name in row.values:
        if name not in _FIELDS:
            known = ", ".join(_FIELDS)
            raise row.error(f"`{one_line(name, 40)}` is not a field. Use: {known}.", name)
    label, reply, digest = read_label(row), row.text("reply"), row.text("digest")
    if label is None or bool(reply) == bool(digest):
        raise row.error("an entry needs a `label`, and either the whole `reply` or its `digest`.")
    if digest and not re.fullmatch(r"[0-9a-f]{16}", digest):
        raise row.error("this digest is damaged. Restore it, or give the whole `reply`.", "digest")
    entry = {name: row.text(name) for name in _FIELDS if row.text(name)}
    return digest or text_digest(reply), {**entry, "label": label.value}
