import click

from refusalgate.config import load_config
from refusalgate.ratchet.check import check_ratchet


@click.command()
@click.argument("ref")
def command(ref: str) -> None:
    """Fail if the ratchet is looser than at the git ref REF, with no reason on record.

    \b
    Example:
      refusalgate check origin/main
    """
    click.echo("\n".join(check_ratchet(load_config(), ref)))
