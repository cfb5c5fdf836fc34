"""`refusalgate docs`."""

from pathlib import PurePath

import click

from refusalgate.display import table
from refusalgate.errors import InputError
from refusalgate.tools.shipped import shipped


@click.command()
@click.argument("page", required=False)
def command(page: str | None) -> None:
    """Print a page of the manual, or list them all.

    \b
    Example:
      refusalgate docs staging
    """
    folder = shipped("docs")
    pages = {file.stem: file.read_text("utf-8") for file in sorted(folder.glob("*.md"))}
    if page is None:
        titles = [(name, text.partition("\n")[0].lstrip("# ")) for name, text in pages.items()]
        click.echo("\n".join([*table(titles), "", f"The files are in {folder}"]))
    elif (name := PurePath(page).stem) in pages:
        click.echo_via_pager(pages[name].rstrip())
    else:
        raise InputError(f"The manual has no page {page!r}. Choose from: {', '.join(pages)}.")
