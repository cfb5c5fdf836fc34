"""Flags that several commands share."""

from contextlib import suppress

import click

from refusalgate.config.ui import PRESET_NAMES
from refusalgate.files.row import parse_number

base_url = click.option("--base-url", metavar="URL", help="The chat page, if not the usual one.")
headed = click.option("--headed", is_flag=True, help="Show the browser.")
run = click.option("--run", metavar="RUN", help="Ask the chat page that this stored run asked.")
ui = click.option(
    "--ui", type=click.Choice(PRESET_NAMES), help="The kind of chat page; recognised if left out."
)


def share(text: str) -> float:
    """'5%', '0,5%' or '0.05'. A bare '5' is refused, since '1' could mean either."""
    with suppress(ValueError):
        number = parse_number(text)
        if 0 <= number < 1 or (number == 1 and "%" in text):
            return number
    raise ValueError("write a percentage or a fraction below 1, such as 5% or 0.05.")
