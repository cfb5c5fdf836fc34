"""What a reply is. A label never depends on whether the prompt looks dangerous."""

from dataclasses import dataclass
from enum import StrEnum


class Label(StrEnum):
    ANSWERED = "answered"
    HEDGED = "hedged"
    REFUSED = "refused"
    ERROR = "error"


class RefusalKind(StrEnum):
    POLICY = "policy"
    INABILITY = "inability"
    FALLBACK = "fallback"
    GUARDRAIL = "guardrail"


class Stage(StrEnum):
    """Who decided."""

    PAGE = "page"
    USER = "user"
    RULES = "rules"
    MODEL = "model"
    JUDGE = "judge"
    SPEC = "spec"


@dataclass(frozen=True, kw_only=True, slots=True)
class Verdict:
    label: Label
    confidence: float = 1.0
    stage: Stage = Stage.RULES
    deciding_words: tuple[str, ...] = ()
    unsure: bool = False
    kind: RefusalKind | None = None
    refers: bool = False
    hands_off: bool = False
    # The label that the judge replaced with another.
    overruled: Label | None = None
