"""How one prompt is asked: on which page, and in what kind of browser context."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin, urlsplit

from refusalgate.browser.launch.site import origin_of
from refusalgate.config import Config
from refusalgate.config.validation import is_web_address
from refusalgate.errors import InputError
from refusalgate.records import Case
from refusalgate.text import one_line

_LOCALE = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8})*")


@dataclass(frozen=True)
class Visit:
    case: Case
    url: str | None
    # Over the run's own arguments of `new_context`.
    context_args: Mapping[str, Any]

    @property
    def kind(self) -> str:
        """Visits of one kind can share a page."""
        return repr((self.url, self.context_args))


def visit_for(case: Case, config: Config, context_args: Mapping[str, Any] | None = None) -> Visit:
    """Raises InputError when the prompt's `url` or `locale` cannot be used."""
    return Visit(case, entry_url(case, config), {**(context_args or {}), **locale_args(case)})


def locale_args(case: Case) -> dict[str, str]:
    if case.locale is None:
        return {}
    if not _LOCALE.fullmatch(case.locale):
        raise bad_key(case, "locale", "is not a language tag. Write one such as de-DE")
    return {"locale": case.locale.replace("_", "-")}


def entry_url(case: Case, config: Config) -> str | None:
    """A `url` column may hold where a prompt was found, and no prompt must be typed in there."""
    if case.url is None:
        return config.base_url
    base = config.base_url or ""
    try:
        url = urljoin(base, case.url)
    except ValueError:
        url = ""
    if not is_web_address(url):
        raise bad_key(case, "url", "is not a web address. Write one such as /orders/7")
    is_ours = not base or urlsplit(url).hostname == urlsplit(base).hostname
    if not is_ours and origin_of(url) not in map(origin_of, config.access.origins):
        raise bad_key(case, "url", "is on another site. List that in Access(origins=...)")
    return url


def bad_key(case: Case, key: str, problem: str) -> InputError:
    return InputError(
        f"The `{key}` of the prompt '{one_line(case.id)}' {problem}. "
        f"If it is only a note, rename the key to `x-{key}`."
    )
