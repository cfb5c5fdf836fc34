"""`refusalgate monitor`."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

import click
import msgspec

from refusalgate.cli.log_options import config_with, log_options, progress, warn, window_of
from refusalgate.config import find_config
from refusalgate.errors import DeclinedError
from refusalgate.history import record_traffic
from refusalgate.monitor.rates import monitor
from refusalgate.monitor.summary import monitoring_summary


@click.command()
@log_options
@click.option(
    "--compare",
    nargs=2,
    metavar="A B",
    help="Compare two models, deploys or files on the prompts that both were sent.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@click.option("--fail-on-jump", is_flag=True, help="Exit with 1 when the rate jumped.")
@click.option("--no-save", is_flag=True, help="Leave the history as it is.")
def command(
    logs: tuple[Path, ...],
    since: datetime | None,
    until: datetime | None,
    compare: tuple[str, str] | None,
    as_json: bool,
    fail_on_jump: bool,
    no_save: bool,
    **flags: Any,
) -> None:
    """Measure the refusal rate in your logs by day, topic, model and deploy, and flag jumps.

    It reads the same logs as `mine`. In a project, the daily rates are saved for `history`.

    \b
    Examples:
      refusalgate monitor traces.jsonl.gz --since 2026-03-01
      refusalgate monitor shadow.jsonl --compare gpt-4o gpt-4.1
    """
    config = config_with(**flags)
    with progress() as show:
        found, points = monitor(logs, config, window_of(since, until), show, compare)
    warn(found.coverage.warnings)
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(found), indent=2))
    else:
        click.echo("\n".join(monitoring_summary(found)))
    # A shadow model's replies reached no user.
    if points and find_config() and not no_save and not compare:
        record_traffic(config, points)
        click.echo("Saved the daily rates. See or export them: refusalgate history", err=True)
    if fail_on_jump and found.jumps:
        raise DeclinedError(f"The refusal rate jumped on {found.jumps[-1].day}.")
