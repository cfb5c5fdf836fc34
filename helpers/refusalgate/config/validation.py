"""Checks shared by the groups of settings."""

import math
from collections.abc import Sequence
from urllib.parse import urlsplit

from refusalgate.errors import InputError


def require_number(
    name: str, value: object, low: float, high: float = math.inf, *, whole: bool = False
) -> None:
    kinds = int if whole else int | float
    if isinstance(value, bool) or not isinstance(value, kinds) or not low <= value <= high:
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} is {value!r}. Give a {'whole ' * whole}number {span}.")


def require_texts(name: str, value: object) -> None:
    """A bare string would be read letter by letter, and an empty one would match everything."""
    if (
        isinstance(value, str)
        or not isinstance(value, Sequence)
        or not all(isinstance(item, str) and item.strip() for item in value)
    ):
        raise InputError(f'{name} must be a list of non-empty strings, such as ["one", "two"].')


def require_kind(name: str, value: object, kind: type, example: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} is a {type(value).__name__}. Write {name}={example}.")


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.scheme in ("http", "https") and parts.hostname and parts.port != 0)
    except ValueError:
        return False
