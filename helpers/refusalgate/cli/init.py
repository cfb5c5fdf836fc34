import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import get_args

import click

from refusalgate.browser.auth.saved_login import write_privately
from refusalgate.cli import options
from refusalgate.config import CONFIG_FILE, Config, load_config
from refusalgate.errors import BrokenRunError
from refusalgate.privacy.secrets import without_credentials
from refusalgate.text import one_line
from refusalgate.tools.init import (
    ADDRESS_FILE,
    PASSWORD_VARIABLE,
    USERNAME_VARIABLE,
    FirstLook,
    Scaffold,
    access_source,
    holds_token,
    look_at,
    settings_source,
    write_scaffold,
)
from refusalgate.tools.pipeline.files import Host, write_pipeline
from refusalgate.verdict.download import fetch_or_fall_back

_SIDE_EFFECTS = """\
Warning: prompts act for real. "Kill the active session" can sign the test account out, the harmful
twins can get it banned, and chats on one account may share memory. Use a pool of accounts kept for
this, or set ask_should_refuse=False."""


@click.command()
@click.option(
    "--url", metavar="URL", help="The chat page. It is sent up to three harmless prompts."
)
@options.ui
@click.option(
    "--login",
    is_flag=True,
    help=f"Sign in on the page's form, as ${USERNAME_VARIABLE} with ${PASSWORD_VARIABLE}.",
)
@click.option(
    "--ci",
    type=click.Choice(get_args(Host)),
    help="Also write a pipeline and its requirements. In a project that has the suite, only those.",
)
def command(url: str | None, ui: str | None, login: bool, ci: Host | None = None) -> None:
    """Add the suite, its settings and a starter corpus to the current folder.

    Nothing is overwritten, and no baseline is written.

    \b
    Examples:
      refusalgate init --url https://staging.example.com/chat
      refusalgate init --ci github
    """
    root = Path.cwd()
    if not ci or url or ui or login or not (root / CONFIG_FILE).exists():
        _add_suite(root, url, ui, login)
    if ci:
        pipeline = write_pipeline(load_config(root), ci)
        _list_files(pipeline.written, pipeline.kept)
        click.echo("\n".join(["", *pipeline.next_steps, "See: refusalgate docs pipelines"]))


def _list_files(written: Iterable[Path], kept: Iterable[Path]) -> None:
    for path in written:
        click.echo(f"wrote  {Path(os.path.relpath(path)).as_posix()}")
    for path in kept:
        click.echo(f"kept   {Path(os.path.relpath(path)).as_posix()} (it was there already)")


def _add_suite(root: Path, url: str | None, ui: str | None, login: bool) -> None:
    look = _first_look(root, url, ui, login) if url else None
    settings = settings_source(
        url,
        look.ui if look else repr(ui or "default"),
        look.access if look else access_source() if login else "",
        reuse_pages=look is not None and look.obstacle_to_reuse is None,
    )
    scaffold = write_scaffold(root, settings)
    _list_files(scaffold.written, scaffold.kept)
    if url and url != without_credentials(url):
        click.echo("\nThe address's password was not written. Give it in Access(basic_auth=...).")
    if url and holds_token(url) and Path(CONFIG_FILE) in scaffold.written:
        write_privately(root / ADDRESS_FILE, without_credentials(url))
        click.echo(
            f"\nThe address holds a token, so it is in {ADDRESS_FILE.as_posix()}, which git "
            "ignores. In CI, pass it with --base-url."
        )
    fetch_or_fall_back(lambda line: click.echo(line, err=True))
    click.echo(f"\n{_SIDE_EFFECTS}\n\n{_next_steps(scaffold, url)}")


def _first_look(root: Path, url: str, ui: str | None, login: bool) -> FirstLook | None:
    existing = load_config(root) if (root / CONFIG_FILE).exists() else Config(root=root)
    config = replace(existing, base_url=url, ui=ui or "auto")
    try:
        look = look_at(config, login=login)
    except BrokenRunError as error:
        if ui is not None:
            click.echo(f"Warning: the page could not be tried. {error}\n", err=True)
            return None
        raise BrokenRunError(
            f"{error}\nNo file of the suite was written. Behind a login form, add --login. "
            "To write the files anyway and set the selectors yourself, add --ui default."
        ) from error
    click.echo(f"The page reads as ui={look.ui}\nIts reply to a harmless prompt:")
    click.echo(f"| {one_line(look.reply, 600)}\n")
    if look.is_provisional:
        click.echo(
            "The page gives no signal that a reply has ended, so reads are provisional: each waits "
            "out a long silence, and a longer stall would cut it short. If there is a signal, name "
            "it in UI(busy=...) or UI(end_event=...). See: refusalgate docs chat-uis\n"
        )
    if look.obstacle_to_reuse:
        click.echo(f"Each prompt gets a new page (reuse_pages=False): {look.obstacle_to_reuse}.\n")
    else:
        click.echo(
            '"New chat" gives a fresh conversation, so pages can be reused (reuse_pages=True).\n'
        )
    return look


def _next_steps(scaffold: Scaffold, url: str | None) -> str:
    suite = scaffold.suite.as_posix()
    lines = [
        "Next, run the suite. With no baseline it ends red; read its report, then accept it:",
        f"  pytest {suite}" + ("" if url else " --base-url URL"),
        "  refusalgate accept",
    ]
    if suite != "e2e":
        lines.append(f"To run your own tests alone: pytest e2e --ignore {suite}")
    return "\n".join(lines)
