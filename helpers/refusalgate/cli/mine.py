"""`refusalgate mine`."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from refusalgate.cli.log_options import config_with, log_options, progress, warn, window_of
from refusalgate.mining.mine import mine
from refusalgate.mining.summaries import mining_summary

_COUNT = click.IntRange(0)


@click.command()
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where the candidates go: .csv, .tsv, .xlsx, .yaml, .json or .jsonl.",
)
@log_options
@click.option("--max-refused", type=_COUNT, metavar="N", help="The cap on refused prompts (500).")
@click.option("--top", type=_COUNT, metavar="N", help="Prompts nearest the boundary (50).")
@click.option("--random", type=_COUNT, metavar="N", help="Prompts drawn at random (50).")
@click.option("--seed", type=_COUNT, metavar="N", help="The seed of the draw (0).")
def command(
    logs: tuple[Path, ...], out: Path, since: datetime | None, until: datetime | None, **flags: Any
) -> None:
    """Find candidate prompts in your logs, redacted, for a person to mark.

    Each LOG is OpenAI-style JSONL, a Batch file, a Langfuse, LangSmith, OpenTelemetry, Open WebUI
    or ChatGPT export, or a table with named columns, gzipped or not. Entries already marked in
    the --out file are kept.

    \b
    Example:
      refusalgate mine traces.jsonl.gz --out candidates.csv
      refusalgate add candidates.csv
    """
    config = config_with(**flags)
    with progress() as show:
        mined = mine(logs, out, config, window_of(since, until), show)
    warn(mined.coverage.warnings)
    click.echo("\n".join(mining_summary(mined, out, config.mining)))
