"""A private temporary folder that goes away however this process ends."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Its input closes when we exit, by kill -9 too. After a kill the browser may go on writing for a
# moment, so it sweeps again.
_JANITOR = """
import sys
orderly = sys.stdin.read()
import shutil, time
for pause in (0,) if orderly else (0, 1, 2, 5):
    time.sleep(pause)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """For raw traces and live logins, which hold secrets."""
    folder = tempfile.mkdtemp(prefix="refusalgate-")
    janitor = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _JANITOR, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield Path(folder)
    finally:
        janitor.communicate(b"done")
