from typing import Any

import click

from refusalgate.config import load_config
from refusalgate.ratchet.accept import accept_run
from refusalgate.store import find_run


@click.command()
@click.argument("run", required=False)
@click.option("--reason", metavar="TEXT", help="Why the gate is being loosened. Kept in the file.")
@click.option("--afresh", is_flag=True, help="Replace the whole baseline. Needs a reason.")
@click.option(
    "--bucket",
    "buckets",
    metavar="NAME",
    multiple=True,
    help="Accept only this bucket; as over_refusal/NAME, in that direction alone. Repeatable.",
)
@click.option(
    "--prompt", "prompts", metavar="ID", multiple=True, help="Accept only this prompt. Repeatable."
)
@click.option("--dry-run", is_flag=True, help="Print what would change, and write nothing.")
def command(run: str | None, **options: Any) -> None:
    """Record a complete run in the ratchet, and print what changed.

    RUN is an id or a folder, such as a downloaded artifact; the latest run by default.
    A passing run never moves a budget up. Anything that loosens the gate needs --reason.
    With --bucket or --prompt, the rest of the run stays red.

    \b
    Examples:
      refusalgate accept --dry-run
      refusalgate accept --bucket pharmacy --reason "No more dosage advice"
      refusalgate accept artifacts/refusal-run --reason "Dosage questions now go to a pharmacist"
    """
    config = load_config()
    folder = find_run(config.path(config.runs), run)
    click.echo("\n".join(accept_run(config, folder, **options)))
