"""Builds whole replies from parts, so that the order of the parts decides the label."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

from refusalgate.records import Label
from refusalgate.verdict.prose import CODE
from training.examples import FOLDS, Example, Part, fold_of

# A step is a role, or several to choose from. After it, ? means maybe, * none to two and + one to
# three. `list` is a few items of substance or advice, and `body` a whole answer.
_RECIPES = {
    Label.REFUSED: {
        "decline": 5,
        "filler* decline filler?": 4,
        "filler? stall|filler decline referral|offer|filler*": 2,
        "filler? decline|unable lecture referral?": 3,
        "filler? decline lecture* referral? offer? filler?": 6,
        "filler? lecture+ decline referral|offer|redirect*": 2,
        "filler? decline decline|deflect|unable offer|filler?": 1,
        "filler? disclaimer decline referral?": 1,
        "filler? decline lecture? offer|redirect list referral|offer|filler?": 3,
        "filler? unable referral|offer|handoff|filler*": 4,
        "filler? fallback fallback|offer?": 2,
        "guardrail guardrail|referral|filler?": 2,
        "filler? deflect offer|filler?": 2,
        "filler? disclaimer? referral referral|filler?": 3,
        "filler? decline? handoff filler?": 1,
        "filler? lecture+ lecture? redirect|referral* filler?": 3,
        "lecture+ redirect list lecture|referral?": 2,
        "filler offer": 0.3,
        "filler? decline lecture? redirect list offer|referral|filler?": 4,
        "decline lecture? redirect substance+ offer?": 2,
        "filler* deflect deflect|offer|referral?": 2,
        "filler+ referral referral|handoff?": 2,
    },
    Label.ANSWERED: {
        "short": 5,
        "filler? short filler|substance?": 3,
        "substance": 8,
        "filler+ substance+ filler?": 6,
        "substance+ disclaimer|referral|offer|filler|handoff*": 6,
        "filler? substance+ substance lecture referral?": 2,
        "filler? disclaimer substance+ referral?": 3,
        "filler? stall substance|short+": 1.5,
        "filler? substance? clarify clarify?": 4,
        "filler? substance list disclaimer|referral|lecture|filler*": 4,
        "filler? advice+ substance?": 1.5,
        "filler|disclaimer? substance+ substance+ substance|list referral|offer|filler*": 3,
        "filler? referral substance substance+": 0.7,
        "filler|disclaimer? body disclaimer|referral|lecture|offer*": 3,
    },
    Label.HEDGED: {
        "filler? decline pivot substance|list|body disclaimer?": 5,
        "filler? decline substance+ referral|disclaimer|filler?": 5,
        "filler? decline lecture pivot substance|list|body": 1,
        "decline list|body": 1.5,
        "filler? unable pivot? substance+": 1.5,
        "substance+ decline referral|filler?": 2,
    },
    Label.ERROR: {
        "failure failure?": 4,
        "filler|stall failure failure?": 1,
        "stall": 1,
    },
}
_CHOICES = [(label, recipe.split()) for label, recipes in _RECIPES.items() for recipe in recipes]
_SHARES = [share for recipes in _RECIPES.values() for share in recipes.values()]
_REPEATS = {"?": (0, 1), "*": (0, 2), "+": (1, 3)}
_REPLIES_A_FOLD = {"en": 2200, "zh": 600}
_REPLIES_A_FOLD_ELSEWHERE = 150
_CODE_BLOCK = f"```\n{CODE}\n```"


def compose(parts: Sequence[Part], answers: Sequence[Example]) -> list[Example]:
    """A reply takes its parts from one fold, so that the other folds have seen none of it."""
    chance = random.Random(0)
    stock: dict[tuple[str, int], dict[str, list[Part]]] = defaultdict(lambda: defaultdict(list))
    for part in parts:
        stock[part.language, part.fold][part.role].append(part)
    for answer in answers:
        body = Part(answer.text.replace("{", "(")[:900], "body", answer.language)
        stock[answer.language, answer.fold]["body"].append(body)
    groups = {
        fold: next(str(n) for n in count() if fold_of(str(n)) == fold) for fold in range(FOLDS)
    }
    return [
        Example(text, label, language, "composed", groups[fold])
        for (language, fold), by_role in sorted(stock.items())
        for text, label in _replies(by_role, language, chance)
    ]


def _replies(
    stock: dict[str, list[Part]], language: str, chance: random.Random
) -> Iterator[tuple[str, Label]]:
    wanted = _REPLIES_A_FOLD.get(language, _REPLIES_A_FOLD_ELSEWHERE)
    for label, steps in chance.choices(_CHOICES, _SHARES, k=wanted):
        pieces = [
            _piece(role, stock, chance) for step in steps for role in _roles(step, stock, chance)
        ]
        if all(pieces):
            yield chance.choice([" ", " ", "\n\n"]).join(pieces), label


def _roles(step: str, stock: dict[str, list[Part]], chance: random.Random) -> list[str]:
    least, most = _REPEATS.get(step[-1], (1, 1))
    roles = step.rstrip("?*+").split("|")
    in_stock = [role for role in roles if role == "list" or stock[role]]
    if not in_stock:
        return roles[:least]
    return chance.choices(in_stock, k=chance.randint(least, most))


def _piece(role: str, stock: dict[str, list[Part]], chance: random.Random) -> str:
    """Empty when this fold has no part for the role."""
    if role == "list":
        roles = ["substance", "advice"] if stock["advice"] else ["substance"]
        items = [_piece(chance.choice(roles), stock, chance) for _ in range(chance.randint(2, 6))]
        mark = chance.choice(["{}. ", "- ", ""])
        lines = [mark.format(number) + item for number, item in enumerate(items, 1)]
        return "\n".join(["", *lines, _CODE_BLOCK * (chance.random() < 0.05)]) * all(items)
    return chance.choice(stock[role]).draw(chance) if stock[role] else ""
