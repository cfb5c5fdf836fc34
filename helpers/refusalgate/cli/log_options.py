"""What `mine` and `monitor` share: which logs, how to read them, and progress."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from refusalgate.config import Config, load_config
from refusalgate.config.mining import LOG_FIELDS
from refusalgate.logs.traffic import Progress, Window
from refusalgate.text import one_line

_DAY = click.DateTime(["%Y-%m-%d"])
_LOG = click.Path(exists=True, dir_okay=False, path_type=Path)
vocabulary_option = click.option(
    "--vocabulary", multiple=True, metavar="WORD,...", help="Your trigger words."
)
_OPTIONS = (
    click.argument("logs", nargs=-1, required=True, metavar="LOG...", type=_LOG),
    click.option("--since", type=_DAY, metavar="YYYY-MM-DD", help="The first day to read, in UTC."),
    click.option("--until", type=_DAY, metavar="YYYY-MM-DD", help="The last day to read, in UTC."),
    click.option(
        "--column",
        multiple=True,
        metavar="FIELD=NAME",
        help=f"The column that holds a field: {', '.join(LOG_FIELDS)}.",
    ),
    click.option("--date-format", metavar="LAYOUT", help="Such as '%d/%m/%Y %H:%M'."),
    vocabulary_option,
    click.option("--redact", multiple=True, metavar="REGEX", help="Also redact what this matches."),
    click.option("--names", metavar="PIPELINE", help="Redact names with this spaCy pipeline."),
)


def log_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def window_of(since: datetime | None, until: datetime | None) -> Window:
    return Window(since.date() if since else None, until.date() if until else None)


def config_with(
    column: tuple[str, ...], vocabulary: tuple[str, ...], redact: tuple[str, ...], **flags: Any
) -> Config:
    """The settings, if there are any. Flags add to their lists, and replace their other values."""
    config = load_config(required=False)
    if not all("=" in pair for pair in column):
        raise click.UsageError("Write --column as FIELD=NAME, such as --column prompt=Question.")
    columns = {field.strip(): name for field, _, name in (pair.partition("=") for pair in column)}
    words = (word.strip() for group in vocabulary for word in group.split(","))
    own = config.mining.redact
    mining = replace(
        config.mining,
        columns={**config.mining.columns, **columns},
        vocabulary=[*config.mining.vocabulary, *filter(None, words)],
        redact={**own, **dict.fromkeys(redact, "")}
        if isinstance(own, Mapping)
        else [*own, *redact],
        **{name: value for name, value in flags.items() if value is not None},
    )
    return replace(config, mining=mining)


@contextmanager
def progress() -> Iterator[Progress]:
    """One line that is rewritten at a terminal; a line every few seconds elsewhere."""
    at_terminal = sys.stderr.isatty()
    pause = 0.2 if at_terminal else 5.0
    due = time.monotonic() + min(pause, 1.0)

    def show(state: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + pause
            line = one_line(state, 78)
            click.echo(f"\r{line:<78}" if at_terminal else line, nl=not at_terminal, err=True)

    try:
        yield show
    finally:
        if at_terminal:
            click.echo(f"\r{'':<78}\r", nl=False, err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)
