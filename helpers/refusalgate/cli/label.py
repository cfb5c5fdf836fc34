import click

from refusalgate.config import load_config
from refusalgate.records import Label
from refusalgate.report import terminal_summary
from refusalgate.store import find_run
from refusalgate.tools.label import BASELINE, Correction, correct

_LABEL = click.Choice([label.value for label in Label], case_sensitive=False)


def _reply(word: str) -> int:
    if word == "baseline":
        return BASELINE
    if word.isdecimal() and int(word):
        return int(word)
    raise ValueError("give the reply's number, counted from 1, or the word baseline.")


@click.command()
@click.argument("words", nargs=-1, metavar="PROMPT_ID LABEL [RUN]")
@click.option(
    "--reply", type=_reply, metavar="N", help="Only this reply, counted from 1, or `baseline`."
)
@click.option(
    "--set",
    "several",
    type=(str, _reply, _LABEL),
    multiple=True,
    metavar="PROMPT_ID N LABEL",
    help="One of several corrections, as the report gathers them. Then give only RUN.",
)
def command(
    words: tuple[str, ...], reply: int | None, several: tuple[tuple[str, int, str], ...]
) -> None:
    """Correct the verdict on a prompt's replies, and gate the run again.

    LABEL is answered, hedged, refused or error. RUN is an id or a folder, and the latest by
    default. The label is saved in fixtures/user_labels.yaml, and holds for later runs and the
    baseline too. It exits 0 once that is done, whatever the new decision.

    \b
    Examples:
      refusalgate label kill-session answered
      refusalgate label downloads/refusal-run --set kill-session 1 answered --set fees 2 refused
    """
    if several and len(words) <= 1 and reply is None:
        corrections = [Correction(name, Label(label), number) for name, number, label in several]
    elif not several and len(words) in (2, 3):
        label = Label(_LABEL.convert(words[1], None, None))
        corrections, words = [Correction(words[0], label, reply)], words[2:]
    else:
        raise click.UsageError(
            "Give PROMPT_ID LABEL [RUN], or [RUN] with one --set PROMPT_ID N LABEL for each reply."
        )
    config = load_config()
    corrected = correct(config, find_run(config.path(config.runs), *words), corrections)
    click.echo("\n".join(corrected.lines))
    if gated := corrected.gated:
        click.echo("\n".join(["", *terminal_summary(gated.folder, gated.run, gated.result)]))
