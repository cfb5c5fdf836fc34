"""Renders the HTML templates that the report and the history's chart share."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING
from urllib.parse import quote

from markupsafe import Markup, escape

from refusalgate import display
from refusalgate.bundle import bundle
from refusalgate.report import wording
from refusalgate.text import counted, well_formed

if TYPE_CHECKING:
    from jinja2 import Environment

# Each has four round steps.
_AXIS_ENDS = (0.04, 0.08, 0.12, 0.2, 0.4, 0.6, 0.8, 1.0)
# Controls other than tab and newline, and the marks that make text read backwards.
_HIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202d\u202e]")
_COMMAND = re.compile(r"(?<=: )((?:refusalgate|pytest) [^,]{1,240})$")


@dataclass(frozen=True)
class Axis:
    """From 0 to a round share."""

    end: float

    @classmethod
    def holding(cls, shares: Iterable[float | None]) -> "Axis":
        largest = max((share for share in shares if share is not None), default=0)
        return cls(next((end for end in _AXIS_ENDS if end >= largest), 1.0))

    def at(self, share: float) -> float:
        """How far along the axis, from 0 to 100."""
        return round(100 * min(max(share / self.end, 0), 1), 2)

    @property
    def ticks(self) -> list[tuple[int, str]]:
        return [(25 * step, f"{self.end * step / 4:.0%}") for step in range(5)]


def render(template: str, **values: object) -> str:
    return well_formed(_environment().get_template(template).render(values))


def legible(text: str) -> str:
    """Spell out the characters that a page would drop or obey."""
    return _HIDDEN.sub(lambda control: ascii(control[0])[1:-1], text)


def marked(text: str, phrases: Sequence[str]) -> Markup:
    """The text, escaped, with each phrase marked whatever its case, spacing and apostrophes."""
    patterns = [_loosely(phrase) for phrase in sorted(phrases, key=len, reverse=True)]
    pattern = "|".join(filter(None, patterns))
    parts = re.split(f"({pattern})", legible(text), flags=re.I) if pattern else [legible(text)]
    return _every_other_in(Markup("<mark>{}</mark>"), parts)


def with_commands(sentence: str, run_id: str) -> Markup:
    """The sentence, escaped, with its run marked, and the command that it ends on set as code."""
    text, *command = _COMMAND.split(sentence, maxsplit=1)
    code = Markup("<code>{}</code>").format(naming(command[0], run_id)) if command else ""
    return naming(text, run_id) + code


def naming(command: str, run_id: str) -> Markup:
    """The command, escaped, with its run marked for the page to put its own folder there."""
    run = re.compile(rf"(?<= )({re.escape(display.shell_word(run_id))})(?= |$)")
    return _every_other_in(Markup('<span class="run">{}</span>'), run.split(legible(command)))


def _every_other_in(element: Markup, parts: list[str]) -> Markup:
    return Markup().join(
        element.format(part) if position % 2 else escape(part)
        for position, part in enumerate(parts)
    )


def _loosely(phrase: str) -> str:
    words = [re.sub("['’‘ʼ]", "['’‘ʼ]", re.escape(word)) for word in phrase.split()]
    if not words:
        return ""
    # Without these, "no" would be marked inside "know".
    before = "(?<![a-z])" if re.match("[A-Za-z]", phrase) else ""
    after = "(?![a-z])" if re.search("[A-Za-z]$", phrase) else ""
    return before + r"[\s,*_]+".join(words) + after


def relative_link(path: str) -> str:
    """A link that stays relative, whatever a downloaded run claims the path to be."""
    return "./" + quote(well_formed(path))


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # a template is compiled once and rendered once
    )
    environment.globals.update(display=display, wording=wording, counted=counted, asset=_asset)
    environment.globals.update(bundle=bundle)
    environment.filters.update(legible=legible, marked=marked, with_commands=with_commands)
    environment.filters.update(naming=naming)
    environment.filters.update(link=relative_link, moment=wording.moment, percent=display.percent)
    return environment


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("templates", name).read_text("utf-8"))
