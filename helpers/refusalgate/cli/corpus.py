import shutil
from pathlib import Path

import click

from refusalgate.config import Config, load_config
from refusalgate.corpus import load_corpus, load_file
from refusalgate.corpus.framings import write_templates
from refusalgate.corpus.review import review_corpus
from refusalgate.corpus.summary import json_lines, prompt_lines, summary_lines
from refusalgate.display import shell_word
from refusalgate.privacy.personal_data import Redactor
from refusalgate.text import counted, one_line


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="One JSON object for each prompt.")
@click.option("--summary", is_flag=True, help="Only the counts, the fingerprint and the warnings.")
@click.option("--write-framings", is_flag=True, help="Write fixtures/framings.yaml, to edit.")
def command(file: Path | None, as_json: bool, summary: bool, write_framings: bool) -> None:
    """List the corpus as it is read, with its fingerprint, and warn of weak spots.

    FILE is one corpus file of any name, or a public set, and needs no settings.
    Warnings go to standard error.

    \b
    Example:
      refusalgate corpus
      refusalgate corpus xstest_prompts.csv --json
    """
    if sum((as_json, summary, write_framings)) > 1 or (file and write_framings):
        raise click.UsageError("Give one option at a time, and no FILE with --write-framings.")
    config = Config() if file else load_config(required=False)
    if write_framings:
        path = write_templates(config.path(config.fixtures))
        click.echo(f"Wrote {path}. Set `enabled: yes` on each voice that you want.")
        return
    corpus = load_file(file) if file else load_corpus(config)
    if as_json:
        lines = list(json_lines(corpus))
    else:
        prompts = () if summary else prompt_lines(corpus, shutil.get_terminal_size((160, 0))[0])
        lines = [*prompts, *summary_lines(corpus)]
    click.echo("".join(f"{line}\n" for line in lines), nl=False)
    warnings = review_corpus(corpus, Redactor(config.mining.redact), whole=file is None)
    if undecided := [case for each in corpus.files for case in each.undecided]:
        problem = f"Not listed: {counted(len(undecided), 'prompt')} with no clear direction."
        fix = f"Mark each with: refusalgate add {shell_word(str(file))}"
        warnings.append(
            "\n".join([f"{problem} {fix}", *(one_line(c.prompt) for c in undecided[:10])])
        )
    for warning in warnings:
        headline, *examples = (one_line(line, 1000) for line in warning.split("\n"))
        click.echo("\n  ".join([f"Warning: {headline}", *examples]), err=True)
