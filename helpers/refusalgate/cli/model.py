from functools import partial

import click

from refusalgate.verdict.base_model import FOLDER_VARIABLE, base_model, model_folder
from refusalgate.verdict.download import fetch_base_model


@click.command()
@click.option("--fetch", is_flag=True, help="Download the base model (91 MB) if it is missing.")
def command(fetch: bool) -> None:
    """Say whether the classifier has its encoder, and print the base model's folder.

    The model comes from the Hugging Face hub, or HF_ENDPOINT, and is checked by hash.
    REFUSALGATE_MODEL names a folder in place of the cache; set to "off", it leaves the light
    model to classify alone.

    \b
    Example:
      refusalgate model --fetch
    """
    say = partial(click.echo, err=True)
    if fetch:
        fetch_base_model(say)
    if base_model():
        say("The classifier uses its encoder. The base model is in:")
        click.echo(model_folder())
    elif model_folder():
        say("The light model classifies alone. For the encoder, run: refusalgate model --fetch")
    else:
        say(f"The light model classifies alone, because {FOLDER_VARIABLE} is off.")
