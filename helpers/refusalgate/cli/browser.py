from functools import partial

import click

from refusalgate.browser.launch.installation import ensure_browser, working_browser
from refusalgate.config import load_config


@click.command()
@click.option("--install", is_flag=True, help="Install a browser if there is none.")
@click.option("--headed", is_flag=True, help="Look for one that can show a window.")
def command(install: bool, headed: bool) -> None:
    """Print the path of the browser that runs will use, after checking that it starts.

    --install tries Playwright's download, then the system's package manager (as root, or where
    sudo needs no password). Failing both, it prints the command to run.

    \b
    Example:
      refusalgate browser --install
    """
    config = load_config(required=False)
    say = partial(click.echo, err=True)
    if install:
        found, version = ensure_browser(config, headed=headed, say=say)
    else:
        found, version = working_browser(config, headed=headed)
    say(f"Chromium {version}, {found.source}:")
    click.echo(found.path)
