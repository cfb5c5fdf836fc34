"""Log exports in, redacted turns out."""

from refusalgate.logs.reader import LogReader
from refusalgate.logs.turn import Part, Turn

__all__ = ["LogReader", "Part", "Turn"]
