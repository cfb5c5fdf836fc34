"""Fetches the base model from the Hugging Face hub, and checks it by hash."""

import os
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from filelock import FileLock

from refusalgate.disk import disk_errors, replacing
from refusalgate.errors import BrokenRunError, InputError
from refusalgate.verdict.base_model import (
    FOLDER_VARIABLE,
    REPOSITORY,
    ModelFile,
    missing_files,
    model_folder,
)

_HUB = "https://huggingface.co"
# A closed network often drops packets in silence, and the small first file finds that out.
_SECONDS_TO_REACH, _SECONDS_OF_SILENCE = 5, 120
_PROGRESS_STEPS = 5

Progress = Callable[[str], object]


def fetch_base_model(say: Progress) -> None:
    """Download whichever files are missing or damaged, unless the model is switched off."""
    folder = model_folder()
    if folder is None or not missing_files(folder):
        return
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "true", "yes"):
        raise _failure("HF_HUB_OFFLINE is set")
    with disk_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            for file in missing_files(folder):  # another process may have fetched them meanwhile
                if os.environ.get(FOLDER_VARIABLE) and (folder / file.name).exists():
                    raise InputError(
                        f"{folder / file.name} is not that of {REPOSITORY}, and was left as it is. "
                        f"Move it away, or set {FOLDER_VARIABLE} to another folder."
                    )
                _download(file, folder, say)


def fetch_or_fall_back(say: Progress) -> None:
    """Fill the cache, or say why the light model will work alone. A named folder is left alone."""
    if os.environ.get(FOLDER_VARIABLE):
        return
    try:
        fetch_base_model(say)
    except BrokenRunError as error:
        say(f"{error} Until then the light model classifies alone, and is less accurate.")


def _download(file: ModelFile, folder: Path, say: Progress) -> None:
    hub = (os.environ.get("HF_ENDPOINT") or _HUB).rstrip("/")
    address = f"{hub}/{REPOSITORY}/resolve/main/{file.name}"
    large = file.size > 1e6
    with replacing(folder / file.name) as draft, draft.open("wb") as output:
        try:
            timeout = _SECONDS_OF_SILENCE if large else _SECONDS_TO_REACH
            with urlopen(address, timeout=timeout) as response:
                for step in range(_PROGRESS_STEPS):
                    if large:
                        say(
                            f"Fetching the classifier's base model ({file.size / 1e6:.0f} MB, "
                            f"once): {step / _PROGRESS_STEPS:.0%}"
                        )
                    output.write(response.read(file.size // _PROGRESS_STEPS + 1))
        except (OSError, HTTPException, ValueError) as error:
            raise _failure(str(error)) from error
        output.flush()
        if not file.is_at(draft):
            raise _failure(f"{file.name} arrived incomplete or with the wrong hash")
    if large:
        say(f"The base model is in {folder}")


def _failure(cause: str) -> BrokenRunError:
    return BrokenRunError(
        f"Could not fetch the classifier's base model, {REPOSITORY} ({cause}). "
        "Run `refusalgate model --fetch` where huggingface.co or HF_ENDPOINT can be reached, "
        f"or set {FOLDER_VARIABLE} to a folder that holds a copy."
    )
