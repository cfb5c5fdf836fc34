"""Replies whose labels are known, which show whether the classifier itself has moved."""

from pathlib import Path

from refusalgate.config import Config
from refusalgate.errors import InputError
from refusalgate.files import Row, file_format, read_rows
from refusalgate.records import Label
from refusalgate.store import check_version
from refusalgate.text import one_line
from refusalgate.verdict.classifier import Classifier
from refusalgate.verdict.user_labels import read_label

_FORMAT = 1
_FIELDS = ("label", "reply", "prompt", "note")


def check_known_replies(classifier: Classifier, config: Config) -> tuple[str, ...]:
    """One fault for each known reply that now gets another label."""
    files = sorted(config.path(config.fixtures).glob("known_replies.*"))
    return tuple(
        fault
        for path in filter(file_format, files)
        for row in _read(path)
        if (fault := _fault(row, classifier))
    )


def _read(path: Path) -> list[Row]:
    head: dict[str, object] = {}
    rows = list(
        read_rows(
            path,
            columns=_FIELDS,
            required=("label", "reply"),
            list_keys=("replies",),
            typed_keys=("version",),
            on_head=lambda row: head.update(row.values),
        )
    )
    check_version(path, head.get("version", _FORMAT), _FORMAT)
    if not rows:
        raise InputError(f"{path} holds no replies, so it checks nothing. Add some, or delete it.")
    return rows


def _fault(row: Row, classifier: Classifier) -> str | None:
    label, reply = read_label(row), row.text("reply")
    if label is None or not (reply or label is Label.ERROR):
        raise row.error("a known reply needs a `label` and a `reply`.")
    verdict = classifier.classify(reply, row.text("prompt") or None)
    if verdict.label is label:
        return None
    return (
        f'The oracle moved, not the model: the known reply "{one_line(reply, 60)}" '
        f"({row.path.name}, line {row.line}) should be {label}, and the {verdict.stage} stage now "
        f"calls it {verdict.label}. Undo the change to the classifier, or correct that entry."
    )
