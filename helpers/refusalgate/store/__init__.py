"""Stored runs."""

from refusalgate.disk import disk_errors, write_atomically
from refusalgate.store.catalogue import find_run, list_runs
from refusalgate.store.folder import RunFolder, new_run_id
from refusalgate.store.log import ObservationLog
from refusalgate.store.versions import check_version

__all__ = [
    "ObservationLog",
    "RunFolder",
    "check_version",
    "disk_errors",
    "find_run",
    "list_runs",
    "new_run_id",
    "write_atomically",
]
