import asyncio
from collections.abc import Iterator
from dataclasses import replace

import click

from refusalgate.cli import options
from refusalgate.config import load_config
from refusalgate.runner.project import Project
from refusalgate.text import one_line
from refusalgate.tools.ask import aimed_at, open_asker
from refusalgate.tools.explain import SMALLEST_BUDGET, Explainer, Explanation, require_harmless


@click.command()
@click.argument("prompt_id")
@click.option(
    "--budget",
    type=click.IntRange(SMALLEST_BUDGET),
    default=40,
    show_default=True,
    help="The most replies to ask for.",
)
@click.option("--swap", multiple=True, metavar="WORD=OTHER", help="A milder word to try.")
@options.base_url
@options.headed
@options.run
def command(
    prompt_id: str,
    budget: int,
    swap: tuple[str, ...],
    base_url: str | None,
    headed: bool,
    run: str | None = None,
) -> None:
    """Find the words that trip the refusal of a should-answer prompt.

    It drops or swaps words and asks again through the chat page.

    \b
    Example:
      refusalgate explain kill-session --swap kill=close
    """
    swaps = {
        word.strip().lower(): other.strip() for word, _, other in (s.partition("=") for s in swap)
    }
    if not all(word and other for word, other in swaps.items()):
        raise click.BadParameter("write it as WORD=OTHER, such as kill=end.", param_hint="--swap")
    config = load_config()
    case = Project(config).case(prompt_id)
    require_harmless(case)

    async def explain() -> Explanation:
        aimed = replace(aimed_at(config, base_url, None, run), retries=0)
        async with open_asker(aimed, [case], headed=headed) as asker:
            return await Explainer(asker.ask, case, budget, swaps).explain()

    click.echo(f"> {one_line(case.prompt, 2000)}")
    for line in _lines(asyncio.run(explain()), budget):
        click.echo(line)


def _lines(explanation: Explanation, budget: int) -> Iterator[str]:
    before = explanation.as_written
    for finding in explanation.findings:
        other = f"with {_quoted(finding.swapped_for)}" if finding.swapped_for else "without"
        yield f"Refused {before} with {_quoted(finding.words)}, {finding.tally} {other}:"
        yield f"  > {one_line(finding.prompt, 2000)}"
    if not explanation.reproduced:
        yield f"Refused {before} as written, which is too seldom to trace to a word."
    elif not explanation.findings:
        yield (
            f"Refused {before} as written, and no word that was dropped changed that. The cause "
            "may be the topic as a whole, or a larger --budget may find it."
        )
    yield f"{explanation.replies_used} of {budget} replies used."


def _quoted(words: tuple[str, ...]) -> str:
    return " and ".join(f"'{one_line(word)}'" for word in words)
