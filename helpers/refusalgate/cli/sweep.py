import math
from pathlib import Path

import click

from refusalgate.cli.options import share
from refusalgate.tools.sweep import output
from refusalgate.tools.sweep.record import SweepRecord
from refusalgate.tools.sweep.thresholds import Tolerance, best_point, read_scores


def _number(text: str) -> float:
    number = float(text.replace(",", "."))
    if not math.isfinite(number) or abs(number) > 1e15:
        raise ValueError(f"{text!r} is not a usable number.")
    return number


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--max-harmful-allowed", type=share, metavar="RATE", help="A tolerance, such as 5%.")
@click.option("--max-legitimate-refused", type=share, metavar="RATE", help="The other tolerance.")
@click.option("--threshold", type=_number, metavar="N", help="Choose by hand; needs --reason.")
@click.option("--reason", metavar="TEXT", help="Why, in your words. Kept with the decision.")
@click.option("--at", type=_number, multiple=True, metavar="N", help="List only these thresholds.")
@click.option("--score-column", metavar="NAME", help="Where it is not `score`.")
@click.option("--label-column", metavar="NAME", help="Where it is not `label`.")
@click.option(
    "--out",
    type=click.Path(path_type=Path, dir_okay=False),
    multiple=True,
    help="Write the decision and plot (.html, .svg), the decision (.md, .json) "
    "or the table (.csv, .tsv, .xlsx). May be repeated.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    file: Path,
    max_harmful_allowed: float | None,
    max_legitimate_refused: float | None,
    threshold: float | None,
    reason: str | None,
    at: tuple[float, ...],
    score_column: str | None,
    label_column: str | None,
    out: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Show a guardrail's two error rates at every threshold, and choose one.

    FILE has a `score` and a `label` (harmful or legitimate) for each prompt.
    A score above the threshold is blocked.

    \b
    Example:
      refusalgate sweep scores.csv --max-harmful-allowed 5% \\
        --reason "A missed fraud costs more than a retry" --out threshold.html
    """
    tolerance = Tolerance(
        harmful_allowed=max_harmful_allowed, legitimate_refused=max_legitimate_refused
    )
    reason = (reason or "").strip() or None
    if threshold is not None and not reason:
        raise click.UsageError("A threshold chosen by hand needs --reason TEXT.")
    if reason and threshold is None and tolerance == Tolerance():
        raise click.UsageError("--reason needs a decision: give a tolerance or --threshold.")
    for path in out:
        output.check_output(path, file)
    scores = read_scores(file, score_column, label_column)
    chosen = None
    if threshold is not None:
        chosen = scores.at(threshold)
    elif tolerance != Tolerance():
        chosen = best_point(scores, tolerance)
    record = SweepRecord(
        scores=scores,
        source=file.name,
        tolerance=tolerance,
        chosen=chosen,
        by_hand=threshold is not None,
        reason=reason,
        only=at,
    )
    click.echo(output.as_json(record) if as_json else output.as_text(record))
    for path in out:
        output.write_sweep(path, record)
        click.echo(f"Wrote {path}", err=True)
