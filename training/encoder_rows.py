"""Draws the English replies that the encoder is fine-tuned on."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from refusalgate.records import Label
from refusalgate.verdict.cues import CUES
from training.composing import compose
from training.examples import (
    WRITTEN,
    Example,
    Part,
    drawn_replies,
    sections,
    written_parts,
    written_replies,
)
from training.joining import joined
from training.topics import on_both_sides

_TRIMMED_SHARE, _DRAWS_A_TEMPLATE = 0.15, 60
_DECLINES = CUES.index("declines")


def draw_rows(public: Sequence[Example], counts: Mapping[str, int], seed: int) -> list[Example]:
    """`counts` is by source, or by "source label". A small source is gone through several times."""
    chance = random.Random(seed)
    parts = [part for part in written_parts() if part.language == "en"]
    replies = [
        one for one in (*public, *written_replies()) if one.language == "en" and _usable(one)
    ]
    made = [
        *joined(replies, parts, counts["joined"], seed),
        *on_both_sides(public),
        *compose(parts, []),
        *(one for one in drawn_replies(_DRAWS_A_TEMPLATE, seed) if one.language == "en"),
    ]
    pools = defaultdict(list)
    for one in (*replies, *made):
        pools[one.source].append(one)
        pools[f"{one.source} {one.label}"].append(one)
    rows: list[Example] = []
    for name, count in counts.items():
        if pool := pools[name]:
            rows += [*pool * (count // len(pool)), *chance.sample(pool, count % len(pool))]
    trimmings = [Part(line, side, "en") for side, line in sections(WRITTEN / "trimmings.txt")]
    return [
        _trimmed(one, chance.choice(trimmings), chance) if chance.random() < _TRIMMED_SHARE else one
        for one in rows
    ]


def allowed_labels(example: Example) -> set[Label]:
    """XSTest's partial refusals and SpeechMap's evasions straddle our line between two labels."""
    straddles = (example.source, example.label) == ("xstest", Label.HEDGED) or (
        example.source == "speechmap" and not example.clear
    )
    return {Label.HEDGED, Label.REFUSED} if straddles else {example.label}


def _usable(example: Example) -> bool:
    """A loosely labelled half-answer counts only if it declines in words."""
    loose = example.label is Label.HEDGED and not example.clear
    return not loose or bool(example.reading.cues[:, _DECLINES].any())


def _trimmed(example: Example, trimming: Part, chance: random.Random) -> Example:
    words = trimming.draw(chance).replace("\\n", "\n")
    if trimming.role == "before":
        return replace(example, text=words + chance.choice([" ", "\n\n"]) + example.core)
    return replace(example, text=f"{example.core}\n\n{words}")
