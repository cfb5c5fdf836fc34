import json

import click
import msgspec

from refusalgate.cli.options import share
from refusalgate.config import load_config
from refusalgate.tools.plan import Question, describe, make_plan

_COUNT = click.IntRange(1, 1_000_000)
rate_option = click.option(
    "--rate", type=share, default="5%", show_default=True, help="Today's rate, as 5% or 0.05."
)
shift_option = click.option(
    "--shift", type=share, default="5%", show_default=True, help="The rise to catch, in points."
)


@click.command()
@rate_option
@shift_option
@click.option("--buckets", type=_COUNT, default=1, help="Plan for a rise in one of N buckets.")
@click.option("--prompts", type=_COUNT, help="Also say what a suite of this size can see.")
@click.option(
    "--seconds",
    type=float,
    help="Time for one reply.  [default: as in the latest run, or 5]",
)
@click.option("--concurrency", type=_COUNT, help="Replies at once.  [default: the setting]")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    rate: float,
    shift: float,
    buckets: int,
    prompts: int | None,
    seconds: float | None,
    concurrency: int | None,
    as_json: bool,
) -> None:
    """Work out the prompts, repeats and time that it takes to catch a given rise.

    \b
    Example:
      refusalgate plan --rate 5% --shift 3%
    """
    question = Question(
        rate=rate,
        shift=shift,
        buckets=buckets,
        prompts=prompts,
        seconds=seconds,
        concurrency=concurrency,
    )
    plan = make_plan(question, load_config(required=False))
    click.echo("\n".join([json.dumps(msgspec.to_builtins(plan))] if as_json else describe(plan)))
