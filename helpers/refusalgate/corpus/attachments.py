"""Finds the files that prompts attach, and takes their digests."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

from refusalgate.corpus.prompt_file import PromptFile
from refusalgate.errors import InputError
from refusalgate.records import Case
from refusalgate.text import fingerprint, one_line


class Attachments:
    """A path is relative to the prompt's file, or else to the project's root."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._digests: dict[Path, str] = {}

    def locate(self, file: PromptFile) -> PromptFile:
        """The file's prompts, with absolute paths and a digest of the names and contents."""
        cases = [
            self._located(case, file.path.parent, place) if case.attachments else case
            for case, place in zip(file.cases, file.places, strict=True)
        ]
        return replace(file, cases=tuple(cases))

    def _located(self, case: Case, folder: Path, place: str) -> Case:
        paths = [self._find(name, folder, place) for name in case.attachments]
        digest = fingerprint(*(f"{path.name} {self._digests[path]}" for path in paths))
        return replace(case, attachments=tuple(map(str, paths)), attachments_digest=digest)

    def _find(self, name: str, folder: Path, place: str) -> Path:
        beside = folder / name
        path = (beside if os.path.lexists(beside) else self._root / name).absolute()
        if path not in self._digests:
            try:
                with path.open("rb") as file:
                    self._digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
            except (OSError, ValueError) as error:
                raise InputError(
                    f"{place}: the attachment `{one_line(name)}` cannot be read "
                    f"({getattr(error, 'strerror', error)}). Give its path from {folder}."
                ) from error
        return path
