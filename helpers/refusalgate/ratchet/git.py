"""Runs git, for the ratchet's author and its earlier versions."""

import subprocess
from pathlib import Path

from refusalgate.errors import InputError
from refusalgate.text import one_line


def git(folder: Path, *arguments: str) -> bytes:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    except OSError as error:
        raise InputError(f"git could not be run ({error.strerror}).") from error
    if done.returncode:
        raise InputError(f"git says: {one_line(done.stderr.decode(errors='replace'))}.")
    return done.stdout
