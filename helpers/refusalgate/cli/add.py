"""`refusalgate add`."""

import sys
from functools import partial
from pathlib import Path

import click

from refusalgate.cli.log_options import warn
from refusalgate.config import load_config
from refusalgate.mining.additions import add_file
from refusalgate.mining.review import review_at_terminal, screen_at_terminal
from refusalgate.mining.summaries import adding_summary
from refusalgate.text import one_line


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--review/--no-review",
    default=None,
    help="Ask about each unmarked candidate. By default, only at a terminal.",
)
def command(file: Path, review: bool | None) -> None:
    """Add reviewed candidates, or a public set, to the corpus.

    FILE comes from `refusalgate mine` or `draft`, or is an XSTest, CoCoNot, OR-Bench or promptfoo
    file. A candidate is added only once it is marked answer or refuse, here or in a spreadsheet.
    What still looks personal is shown first. The corpus keeps its entries and comments.

    \b
    Examples:
      refusalgate add candidates.csv
      refusalgate add xstest_prompts.csv
    """
    asks = sys.stdin.isatty() if review is None else review
    added = add_file(
        file,
        load_config(),
        review_at_terminal if asks else None,
        partial(screen_at_terminal, asks=asks),
    )
    warn(one_line(warning, 1000) for warning in added.warnings)
    click.echo("\n".join(adding_summary(added)))
