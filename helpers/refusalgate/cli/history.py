"""`refusalgate history`."""

from datetime import datetime
from pathlib import Path

import click

from refusalgate.config import load_config
from refusalgate.history.formats import FORMATS, format_of, render_history, write_history
from refusalgate.history.timeline import HistoryFilter, load_history
from refusalgate.text import one_line

_DAY = click.DateTime(["%Y-%m-%d"])


@click.command()
@click.argument("artifacts", nargs=-1, metavar="[FOLDER]...", type=click.Path(path_type=Path))
@click.option("--bucket", metavar="NAME", help="One bucket's rates, in place of the overall ones.")
@click.option("--environment", metavar="NAME", help="Only the runs of this environment.")
@click.option("--since", type=_DAY, metavar="YYYY-MM-DD", help="The first day to show, in UTC.")
@click.option("--until", type=_DAY, metavar="YYYY-MM-DD", help="The last day to show, in UTC.")
@click.option(
    "--format", "form", type=click.Choice(list(FORMATS)), help="By default, as --out ends."
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
@click.option("--save", is_flag=True, help="Keep the rates of each FOLDER in the stored history.")
def command(
    artifacts: tuple[Path, ...],
    bucket: str | None,
    environment: str | None,
    since: datetime | None,
    until: datetime | None,
    form: str | None,
    as_json: bool,
    out: Path | None,
    save: bool,
) -> None:
    """Show or export the rates over time, with deploys, jumps and ratchet changes.

    Each FOLDER holds further runs, such as a pipeline's downloaded artifacts, zipped or not.

    \b
    Examples:
      refusalgate history
      refusalgate history downloads/ --out history.html
      refusalgate history --format prometheus
    """
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"Give --json or --format {form}, not both.")
    form = "json" if as_json else form or format_of(out)
    selection = HistoryFilter(
        since=since.date() if since else None,
        until=until.date() if until else None,
        environment=environment,
        bucket=bucket,
    )
    history = load_history(load_config(required=not artifacts), artifacts, selection, save=save)
    for problem in history.problems:
        click.echo(f"Warning: {one_line(problem, 1000)}", err=True)
    if out:
        write_history(history, form, out)
        click.echo(f"Wrote {out}")
    else:
        click.echo(render_history(history, form), nl=False)
