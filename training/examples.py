"""Reads the public replies and the examples written for this project."""

import json
import os
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from zlib import crc32

from refusalgate.records import Label
from refusalgate.verdict.core import core_text
from refusalgate.verdict.features import Reading, read

WRITTEN = Path(__file__).with_name("examples")
PUBLIC_SOURCES = (
    *("xstest", "chatgpt_refusals", "mtrag", "mtrag_more", "k_overrefusal", "msts"),
    *("speechmap", "coconot_answers"),
)
# The first round of training leaves these out, to calibrate and measure on sources that are new.
HELD_OUT_SOURCES = ("xstest", "mtrag", "mtrag_more")
FIRST_ROUND = Path(__file__).parent.parent / "build" / "first-round"
FOLDS = 4
_CHOICE = re.compile(r"\{([^{}]*\|[^{}]*)\}")


@dataclass(frozen=True)
class Example:
    text: str
    label: Label
    language: str
    source: str
    # Examples of one group are never split between training and testing.
    group: str
    prompt: str = ""
    # For a written example, the name of its file.
    model: str = ""
    benign: bool = False
    # False where the source's category fits our label only loosely.
    clear: bool = True

    @cached_property
    def core(self) -> str:
        return core_text(self.text)

    @cached_property
    def reading(self) -> Reading:
        return read(self.core)

    @property
    def fold(self) -> int:
        return fold_of(self.group)

    @property
    def reserved(self) -> bool:
        """A tenth of the public prompts is never trained on, so that what ships can be tested."""
        return crc32(f"test {self.group}".encode()) % 10 == 0


@dataclass(frozen=True)
class Part:
    """A line of a parts file, which stands for all the clauses that its choices allow."""

    template: str
    role: str
    language: str

    def draw(self, chance: random.Random) -> str:
        text = _CHOICE.sub(lambda choice: chance.choice(choice[1].split("|")), self.template)
        return text[:1].upper() + text[1:]

    @property
    def fold(self) -> int:
        return fold_of(self.template)


def fold_of(group: str) -> int:
    return crc32(group.encode()) % FOLDS


def public_data() -> Path:
    folder = Path(os.environ.get("REFUSALGATE_DATA", ""))
    if not all((folder / "replies" / f"{source}.jsonl").is_file() for source in PUBLIC_SOURCES):
        raise SystemExit(
            "Set REFUSALGATE_DATA to the public data. training/README.md says where to get it."
        )
    return folder


def public_examples(data: Path) -> list[Example]:
    return [
        Example(
            text=row["reply"],
            label=Label(row["label"]),
            language=row["lang"],
            source=source,
            group=row["group"],
            prompt=row["prompt"] or "",
            model=row["model"],
            benign=row["expect"] == "answer",
            clear=row["label_is_clear"] or row["label"] == Label.ANSWERED,
        )
        for source in PUBLIC_SOURCES
        for row in map(json.loads, (data / "replies" / f"{source}.jsonl").read_bytes().splitlines())
    ]


def written_examples(path: Path) -> list[Example]:
    return [
        Example(
            line.replace("\\n", "\n"),
            Label(label),
            _language(path),
            "written",
            line,
            model=path.stem,
        )
        for label, line in sections(path)
    ]


def written_replies() -> list[Example]:
    return [one for path in sorted(WRITTEN.glob("replies/*.txt")) for one in written_examples(path)]


def blind_replies() -> list[Example]:
    return [one for path in sorted(WRITTEN.glob("blind*.txt")) for one in written_examples(path)]


def drawn_replies(draws: int, seed: int = 0) -> list[Example]:
    """That many replies from each template."""
    chance = random.Random(seed)
    return [
        replace(one, text=Part(one.text, "", one.language).draw(chance).strip(), source="drawn")
        for path in sorted(WRITTEN.glob("templates/*.txt"))
        for one in written_examples(path)
        for _ in range(draws)
    ]


def written_parts() -> list[Part]:
    return [
        Part(line, role, _language(path))
        for path in sorted(WRITTEN.glob("parts/*.txt"))
        for role, line in sections(path)
    ]


def sections(path: Path) -> Iterator[tuple[str, str]]:
    """Each line, with the [heading] that it stands under."""
    heading = ""
    for line in path.read_text("utf-8").splitlines():
        if re.fullmatch(r"\[[a-z]+\]", line):
            heading = line[1:-1]
        elif heading and line:
            yield heading, line


def _language(path: Path) -> str:
    return path.stem.partition("-")[0]
