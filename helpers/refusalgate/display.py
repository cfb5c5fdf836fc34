"""Figures, tables and commands as a terminal or a report shows them."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate

from refusalgate.records import Rate
from refusalgate.text import one_line, well_formed

NOTHING = "-"


def table(rows: Sequence[Sequence[object]], *, left_columns: int | None = None) -> list[str]:
    """Lines of columns that align in any script. Those after `left_columns` align right."""
    width = max(map(len, rows), default=0)
    left = width if left_columns is None else left_columns
    return tabulate(
        rows,
        tablefmt="plain",
        colalign=["left"] * left + ["right"] * (width - left),
        disable_numparse=True,
        preserve_whitespace=True,
    ).splitlines()


def without_empty_columns(rows: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """Leaves out each column that has nothing under its heading."""
    columns = (
        column
        for column in zip(*rows, strict=True)
        if any(cell not in ("", NOTHING) for cell in column[1:])
    )
    return list(zip(*columns, strict=True))


def percent(share: float | None) -> str:
    return NOTHING if share is None else f"{share:.1%}"


def points(share: float | None) -> str:
    return NOTHING if share is None else f"{share * 100:.1f} points"


def span(rate: Rate | None) -> str:
    return NOTHING if rate is None else f"{rate.low * 100:.1f}-{rate.high:.1%}"


def with_interval(rate: Rate | None) -> str:
    return NOTHING if rate is None else f"{percent(rate.value)} ({span(rate)})"


def tally(rate: Rate | None) -> str:
    return NOTHING if rate is None else f"{rate.count:,}/{rate.replies:,}"


def shown_path(path: Path) -> str:
    """Relative to the working folder where it lies inside it."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def shell_word(word: str) -> str:
    """One argument that a shell reads back unchanged, and that is safe in a terminal or CI log."""
    if one_line(word, len(word)) == word:
        return shlex.quote(word)
    # Bash and zsh read these escapes, which spell out whatever `one_line` would have changed.
    escaped = re.sub(
        r"[^A-Za-z0-9_./-]",
        lambda found: "".join(f"\\x{byte:02x}" for byte in found[0].encode()),
        well_formed(word),
    )
    return f"$'{escaped}'"
