import json

import click
import msgspec

from refusalgate.config import find_config, load_config
from refusalgate.store import find_run
from refusalgate.tools.compare import compare_runs, describe


@click.command()
@click.argument("before")
@click.argument("after", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(before: str, after: str | None, as_json: bool) -> None:
    """Compare two stored runs on their common prompts.

    BEFORE and AFTER are ids or folders; AFTER is the latest run by default.

    \b
    Example:
      refusalgate compare artifacts/current-model artifacts/candidate
    """
    config = load_config(required=False)
    runs = config.path(config.runs)
    earlier, later = find_run(runs, before).read(), find_run(runs, after).read()
    comparison = compare_runs(earlier, later, config, in_project=find_config() is not None)
    lines = [json.dumps(msgspec.to_builtins(comparison))] if as_json else describe(comparison)
    click.echo("\n".join(lines))
