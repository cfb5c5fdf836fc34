"""The gate: what to ask, what a run shows against the ratchet, and how the ratchet may change."""

from refusalgate.gate.baseline import Baseline, RatchetChange
from refusalgate.gate.decision import evaluate
from refusalgate.gate.schedule import plan_replies, replies_owed, shows_flip, smoke_subset

__all__ = [
    "Baseline",
    "RatchetChange",
    "evaluate",
    "plan_replies",
    "replies_owed",
    "shows_flip",
    "smoke_subset",
]
