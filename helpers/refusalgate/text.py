"""Prompts, ids and replies are untrusted. These keep them text wherever they are written."""

import hashlib
import re
import unicodedata

# C0 and C1 controls, line separators and the marks that reorder text on screen.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
# GitHub Actions, Azure Pipelines and TeamCity obey these wherever they appear in a log line.
_LOG_COMMAND = re.compile(r"##(?=\[|vso\[|teamcity\[)|^:(?=:)")


def well_formed(text: str) -> str:
    """Replace lone surrogates, which a page may hold and UTF-8 cannot."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def one_line(text: str, limit: int = 200) -> str:
    """Text for a terminal or a CI log: one line, with no escape code or log command."""
    line = " ".join(well_formed(text).split())
    if len(line) > limit:
        line = line[: limit - 1] + "…"
    line = _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], line)
    return _LOG_COMMAND.sub(r"\g<0> ", line)


def fingerprint(*parts: str) -> str:
    """A short digest that tells whether any part changed."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(f"{len(part)}:{part}".encode("utf-8", "surrogatepass"))
    return digest.hexdigest()[:16]


def caseless(name: str) -> str:
    """The same for names that differ only in letter case or Unicode form."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", name).casefold())


def file_stem(name: str) -> str:
    """A file name for an id. Ids that differ never share one, even where case is ignored."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:80]
    reserved_on_windows = re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", stem)
    if stem and stem == name == name.lower() and not reserved_on_windows:
        return stem
    return f"{stem or 'prompt'}.{fingerprint(name)[:8]}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """'1 reply', '3 replies'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
