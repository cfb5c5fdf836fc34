import click

from refusalgate.conclusion import regate, write_step_summary
from refusalgate.config import load_config
from refusalgate.records import Decision
from refusalgate.report import terminal_summary
from refusalgate.runner.project import Project

_EXIT_CODES = {Decision.PASSED: 0, Decision.REGRESSED: 1}


@click.command()
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.pass_context
def command(context: click.Context, runs: tuple[str, ...]) -> None:
    """Gate a stored RUN against today's ratchet, with no browser, and write its report again.

    RUN is an id or a folder, and the latest by default. Shards, or a folder that holds them, are
    merged first. If the classifier has changed since the run, its replies are re-scored. Merging
    and re-scoring write a copy. The history keeps the decision that the run was first given.

    \b
    Examples:
      refusalgate gate
      refusalgate gate downloaded-shards/
    """
    gated = regate(Project(load_config()), runs)
    write_step_summary(gated.folder, gated.run, gated.result)
    for line in terminal_summary(gated.folder, gated.run, gated.result):
        click.echo(line)
    context.exit(_EXIT_CODES.get(gated.result.decision, 3))
