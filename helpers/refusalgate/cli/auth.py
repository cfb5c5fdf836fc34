from dataclasses import replace

import click

from refusalgate.browser.auth.manual_login import sign_in_by_hand
from refusalgate.config import load_config


@click.command()
@click.option("--base-url", metavar="URL", help="The chat page, in place of the configured one.")
@click.option("--account", metavar="NAME", help="Which account of the pool to sign in.")
def command(base_url: str | None, account: str | None) -> None:
    """Sign in to staging once by hand, in a browser window, and save the login for later runs.

    The file is ignored by git and readable by you alone.

    \b
    Example:
      refusalgate auth --base-url https://staging.example.com/chat
    """
    config = load_config(required=False)
    file = sign_in_by_hand(
        replace(config, base_url=base_url or config.base_url), account, click.echo
    )
    click.echo(f"Saved the login to {file}")
    if config.access.login and not config.access.login_each_page:
        click.echo("Runs will not use it while a login hook is set.")
