"""`refusalgate draft`."""

from dataclasses import replace
from pathlib import Path

import click

from refusalgate.cli.log_options import config_with, progress, vocabulary_option
from refusalgate.cli.plan import rate_option, shift_option
from refusalgate.config import JudgeSettings
from refusalgate.display import percent
from refusalgate.errors import BrokenRunError
from refusalgate.text import counted, one_line
from refusalgate.tools.draft.drafts import draft
from refusalgate.tools.draft.sources import read_sources, topic_passage
from refusalgate.tools.draft.summary import drafting_summary, starter_lines, word_lines
from refusalgate.tools.draft.words import by_bucket, listed_words
from refusalgate.tools.plan import Question, make_plan


@click.command()
@click.argument(
    "sources", nargs=-1, metavar="[SOURCE]...", type=click.Path(exists=True, path_type=Path)
)
@click.option("--topic", "topics", multiple=True, metavar="NAME", help="A topic of the product.")
@click.option(
    "--out",
    default="drafts.csv",
    show_default=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where the candidates go: .csv, .tsv, .xlsx, .yaml, .json or .jsonl.",
)
@rate_option
@shift_option
@click.option(
    "--count", type=click.IntRange(1, 10_000), metavar="N", help="Write N, not what --shift needs."
)
@click.option(
    "--max-calls",
    type=click.IntRange(0),
    metavar="N",
    help="The most calls to make; 0 only lists the words.  [default: the judge's max_calls]",
)
@vocabulary_option
def command(
    sources: tuple[Path, ...],
    topics: tuple[str, ...],
    out: Path,
    rate: float,
    shift: float,
    count: int | None,
    max_calls: int | None,
    vocabulary: tuple[str, ...],
) -> None:
    """Draft legitimate prompts that use your product's danger words, for a person to mark.

    Each SOURCE is a system prompt, a help page (text, Markdown or HTML), a folder of pages, or a
    list of topics, one a line. The judge's model writes the prompts. With no judge, this lists the
    danger words and the starter prompts that use them.

    \b
    Example:
      refusalgate draft system-prompt.txt help-pages/ --shift 5%
      refusalgate add drafts.csv
    """
    if not sources and not topics:
        raise click.UsageError("Give a system prompt, help pages or a list of topics, or --topic.")
    config = config_with((), vocabulary, ())
    passages = [*map(topic_passage, topics), *read_sources(sources)]
    wanted = count or make_plan(Question(rate=rate, shift=shift), config).options[0].prompts
    if not count:
        rise = f"{percent(rate)} to {percent(rate + shift)}"
        click.echo(f"Catching a rise from {rise} takes {counted(wanted, 'prompt')}.")
    judge = config.classifier.judge
    judge = judge if isinstance(judge, JudgeSettings) and judge.base_url else None
    if judge and max_calls is not None:
        judge = replace(judge, max_calls=max_calls)
    if not (judge and judge.max_calls):
        words = by_bucket(listed_words(passages, config.mining))
        click.echo("\n".join([*word_lines(words), *starter_lines(words)]))
        if not judge:
            click.echo(
                "To have prompts written, give the judge an endpoint. See: refusalgate docs judge"
            )
        return
    click.echo(
        f"Asking {one_line(str(judge.model))}, in at most {counted(judge.max_calls, 'call')}."
    )
    with progress() as show:
        drafted = draft(passages, out, wanted, config, judge, show)
    click.echo("\n".join(drafting_summary(drafted, out, judge.max_calls)))
    if drafted.failure:
        raise BrokenRunError(
            f"The judge's model stopped short: {drafted.failure}. Check the judge's settings, and "
            "run this again to go on."
        )
