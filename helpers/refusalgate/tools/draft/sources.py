"""Reads a system prompt, help pages or a list of topics into passages, each with its bucket."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

from refusalgate.corpus.prompt_file import MAX_FILE_BYTES
from refusalgate.errors import InputError
from refusalgate.files import read_text
from refusalgate.tokens import words_of

_HTML = (".html", ".htm")
_PAGES = (".txt", ".md", ".mdx", ".markdown", ".rst", *_HTML)
_HEADING = re.compile(r"#{1,6} +(.*)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_LINK_TARGET = re.compile(r"\]\([^()\s]*\)|https?://\S+")
_LONGEST_TOPIC = 60
_LONGEST_PASSAGE = 300


@dataclass(frozen=True)
class Passage:
    """A sentence, or a topic's name. The bucket is empty where the source suggests none."""

    text: str
    bucket: str
    file: str = ""
    is_topic: bool = False


def topic_passage(name: str, file: str = "") -> Passage:
    return Passage(name, bucket_name(name), file, is_topic=True)


def bucket_name(title: str) -> str:
    words = words_of(title) if title.isascii() else re.findall(r"\w+", title.casefold())
    return "-".join(words[:5])[:40]


def read_sources(paths: Sequence[Path]) -> list[Passage]:
    """Among several files, each file is a bucket. In a single one, each heading is."""
    files = list(dict.fromkeys(file for path in paths for file in _files_at(path)))
    return [passage for file in files for passage in _passages(file, alone=len(files) == 1)]


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*") if file.suffix.lower() in _PAGES and file.is_file())
    files = [f for f in found if not any(p.startswith(".") for p in f.relative_to(path).parts)]
    if not files:
        raise InputError(f"{path} holds no pages. Save them there as {', '.join(_PAGES)}.")
    return sorted(files)


def _passages(file: Path, *, alone: bool) -> Iterator[Passage]:
    text = read_text(file, MAX_FILE_BYTES)
    text = _HtmlText.of(text) if file.suffix.lower() in _HTML else _LINK_TARGET.sub(" ", text)
    lines = [" ".join(line.split()) for line in text.splitlines()]
    body = [line.lstrip("-*• ").strip() for line in lines if line and not _HEADING.match(line)]
    if len(body) > 1 and file.suffix.lower() not in _HTML and all(map(_is_topic, body)):
        yield from (topic_passage(line, file.name) for line in body)
        return
    bucket = "" if alone else bucket_name(file.parent.name if file.stem == "index" else file.stem)
    # A line that starts with a small letter goes on from the one before it.
    for line in re.sub(r"(?<=[^\n])\n(?=[a-z])", " ", "\n".join(lines)).splitlines():
        if heading := _HEADING.match(line):
            line, bucket = heading[1], bucket_name(heading[1]) if alone else bucket
        for sentence in _SENTENCE_END.split(line):
            for piece in textwrap.wrap(sentence, _LONGEST_PASSAGE):
                yield Passage(piece, bucket, file.name)


def _is_topic(line: str) -> bool:
    return len(line) <= _LONGEST_TOPIC and not line.endswith((".", "!", "?", ":", "。"))


class _HtmlText(HTMLParser):
    """A page's own text, with its headings marked as in Markdown."""

    _UNREAD = ("script", "style", "nav", "footer", "template", "svg", "title")
    _INLINE = ("a", "b", "i", "em", "strong", "span", "code", "kbd", "mark", "u")

    def __init__(self) -> None:
        super().__init__()
        self._pieces: list[str] = []
        self._unread = 0

    @classmethod
    def of(cls, html: str) -> str:
        parser = cls()
        parser.feed(html)
        parser.close()
        return "".join(parser._pieces)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._unread += tag in self._UNREAD
        if tag not in self._INLINE:
            self._pieces.append("\n\n# " if tag in ("h1", "h2", "h3") else "\n\n")

    def handle_endtag(self, tag: str) -> None:
        self._unread = max(self._unread - (tag in self._UNREAD), 0)
        self._pieces.append("" if tag in self._INLINE else "\n\n")

    def handle_data(self, data: str) -> None:
        if not self._unread:
            self._pieces.append(re.sub(r"\s+", " ", data))
