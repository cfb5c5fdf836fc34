"""Reads the files that users type or save, and writes the tables that they fill in."""

from refusalgate.files.columns import name_key, nearest
from refusalgate.files.reader import file_format, read_rows, read_text
from refusalgate.files.row import BadLine, Row
from refusalgate.files.writer import write_table

__all__ = [
    "BadLine",
    "Row",
    "file_format",
    "name_key",
    "nearest",
    "read_rows",
    "read_text",
    "write_table",
]
