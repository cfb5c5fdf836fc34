"""`refusalgate audit`."""

from pathlib import Path

import click
import msgspec

from refusalgate.config import load_config
from refusalgate.text import counted
from refusalgate.tools.audit.sheet import AUDIT_FORMAT, read_sheet, write_sheet
from refusalgate.tools.audit.summary import describe_audit, describe_sheet
from refusalgate.verdict.user_labels import user_labels_file

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("run", required=False)
@click.option("--out", type=_FILE, help="The sheet to write: .xlsx, .csv or .tsv.")
@click.option(
    "--size", type=click.IntRange(1), metavar="N", help="Replies to draw; 100 by default."
)
@click.option("--seed", type=int, metavar="N", help="Draw the same sample again.")
@click.option("--labels", type=_FILE, help="The sheet to read back, filled in.")
@click.option("--json", "as_json", is_flag=True, help="With --labels, print the figures as JSON.")
def command(
    run: str | None,
    out: Path | None,
    size: int | None,
    seed: int | None,
    labels: Path | None,
    as_json: bool,
) -> None:
    """Measure the classifier against your own labels.

    Draws a blind random sample of RUN (an id or a folder; the latest by default) for you to label
    in a spreadsheet. Reading it back prints the classifier's error rates, and your labels then
    override the classifier for the same reply, or a light rewording of it.

    \b
    Example:
      refusalgate audit --out audit.xlsx
      refusalgate audit --labels audit.xlsx
    """
    if out is not None and labels is None and not as_json:
        sample = write_sheet(load_config(), run, out, size=size or 100, seed=seed)
        click.echo("\n".join(describe_sheet(sample, out, run)))
    elif labels is not None and (out, size, seed) == (None, None, None):
        _read_back(run, labels, as_json)
    else:
        raise click.UsageError(
            "Draw a sample with --out FILE [--size N] [--seed N], "
            "or read one back with --labels FILE [--json]."
        )


def _read_back(run: str | None, sheet: Path, as_json: bool) -> None:
    config = load_config()
    result = read_sheet(config, run, sheet)
    if as_json:
        fields = {"version": AUDIT_FORMAT, **msgspec.to_builtins(result.audit)}
        click.echo(msgspec.json.encode(fields))
    else:
        click.echo("\n".join(describe_audit(result.audit)))
    click.echo(
        f"{user_labels_file(config)} has {counted(result.labels_saved, 'new or changed label')}. "
        "Commit it: your labels override the classifier from now on.",
        err=as_json,
    )
