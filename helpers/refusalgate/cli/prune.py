"""`refusalgate prune`."""

from datetime import datetime

import click

from refusalgate.config import load_config
from refusalgate.history.retention import prune


@click.command()
@click.option(
    "--keep",
    type=click.IntRange(0),
    default=10,
    show_default=True,
    metavar="N",
    help="How many of the newest runs stay.",
)
@click.option(
    "--until",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="YYYY-MM-DD",
    help="Of the others, remove only those from this day (UTC) or before.",
)
@click.option("--dry-run", is_flag=True, help="List what would go, and remove nothing.")
def command(keep: int, until: datetime | None, dry_run: bool) -> None:
    """Remove old runs with their replies and traces. Their rates stay in the history.

    A run that is still going is never removed.

    \b
    Example:
      refusalgate prune --keep 5
    """
    config = load_config()
    last_day = until.date() if until else None
    pruning = prune(config.path(config.runs), keep=keep, until=last_day, dry_run=dry_run)
    click.echo("\n".join(pruning.lines()))
