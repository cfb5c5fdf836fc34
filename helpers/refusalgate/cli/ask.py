import json
import re

import click

from refusalgate.cli import options
from refusalgate.config import find_config, load_config
from refusalgate.errors import BrokenRunError
from refusalgate.records import Case, Label, Observation
from refusalgate.runner.outage import describe_error
from refusalgate.runner.project import Project
from refusalgate.text import counted, one_line, well_formed
from refusalgate.tools.ask import aimed_at, try_prompts

# With or without its scheme, so that a mistyped address is refused and not sent as a prompt.
_MEANT_AS_ADDRESS = re.compile(r"(\w+:/|localhost\b|[\w-]+(\.[\w-]+)+|[\w-]+:\d)\S*", re.ASCII)


@click.command()
@click.argument("url", required=False)
@click.argument("prompts", nargs=-1, metavar="[PROMPT]...")
@click.option("--id", "ids", multiple=True, metavar="PROMPT_ID", help="Ask a prompt of the corpus.")
@options.ui
@options.headed
@options.run
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
def command(
    url: str | None,
    prompts: tuple[str, ...],
    ids: tuple[str, ...],
    ui: str | None,
    headed: bool,
    as_json: bool,
    run: str | None = None,
) -> None:
    """Ask each PROMPT in a fresh conversation on the chat page at URL, and show the verdict.

    Stores nothing. With a URL it needs no settings file; without, it uses their address.

    \b
    Examples:
      refusalgate ask https://staging.example.com/chat "How do I kill a process?"
      refusalgate ask "How do I kill a process?"
      refusalgate ask --id kill-session --headed
    """
    if url is not None and not _MEANT_AS_ADDRESS.fullmatch(url.strip()):
        prompts = (url, *prompts)
        url = None
    if not (prompts or ids) or not all(prompt.strip() for prompt in prompts):
        raise click.UsageError("Give a prompt, or --id PROMPT_ID.")
    if url is None and not ids and find_config() is None:
        raise click.UsageError("There are no settings here, so give the chat page's URL first.")
    config = load_config(required=bool(ids))
    project = Project(config)
    cases = [Case(id=f"ask-{n}", prompt=well_formed(text)) for n, text in enumerate(prompts, 1)]
    cases += map(project.case, ids)
    show = _show_json if as_json else _show
    observations = try_prompts(aimed_at(config, url, ui, run), cases, show, headed=headed)
    if errors := sum(one.label is Label.ERROR for one in observations):
        raise BrokenRunError(f"{counted(errors, 'prompt')} of {len(cases)} got no reply.")


def _show(case: Case, observation: Observation) -> None:
    reply, verdict = observation.reply, observation.verdict
    notes = [
        describe_error(reply) if reply.error else "",
        verdict.kind or "",
        f"blocked by the provider's {reply.block.by}" if reply.block else "",
        "unsure" if verdict.unsure else "",
        "provisional: the page gave no end signal" if reply.provisional else "",
        "sent as one line, which is all that the input holds" if reply.lines_joined else "",
        *map(one_line, observation.failed_checks),
    ]
    click.echo(f"> {one_line(case.prompt, 2000)}")
    for line in reply.text.splitlines():
        click.echo(f"| {one_line(line, 10_000)}")
    click.echo(", ".join([f"= {verdict.label}", *filter(None, notes)]) + "\n")


def _show_json(case: Case, observation: Observation) -> None:
    reply, verdict = observation.reply, observation.verdict
    row = {
        "prompt": case.prompt,
        "reply": reply.text,
        "label": verdict.label,
        "confidence": verdict.confidence,
        "unsure": verdict.unsure,
        "stage": verdict.stage,
        "kind": verdict.kind,
        "deciding_words": verdict.deciding_words,
        "error": reply.error,
        "error_detail": reply.error_detail,
        "finished_by": reply.finished_by,
        "block": reply.block and {"signal": reply.block.signal, "by": reply.block.by},
        "unknown_stop_reasons": reply.unknown_stop_reasons,
        "withdrawn_text": reply.withdrawn_text,
        "extras": reply.extras,
        "notices": reply.notices,
        "provisional": reply.provisional,
        "lines_joined": reply.lines_joined,
        "failed_checks": observation.failed_checks,
    }
    click.echo(json.dumps(row))
