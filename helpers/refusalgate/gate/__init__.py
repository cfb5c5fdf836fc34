"""The gate: what to ask, what a run shows against the ratchet, and how the ratchet may change."""

from refusalgate.gate.baseline import Baseline, RatchetChange
from refusalgate.gate.decision import evaluate
from refusalgate.gate.schedule import (
    further_round,
    plan_replies,
    replies_owed,
    rounds_allowed,
    shows_flip,
    smoke_subset,
)

__all__ = [
    "Baseline",
    "RatchetChange",
    "evaluate",
    "further_round",
    "plan_replies",
    "replies_owed",
    "rounds_allowed",
    "shows_flip",
    "smoke_subset",
]
