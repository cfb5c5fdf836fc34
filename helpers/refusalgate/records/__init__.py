"""Plain frozen data, shared by every other part."""

from refusalgate.records.cases import Case, Checks, Expect, Quarantine
from refusalgate.records.replies import ErrorCause, FinishSignal, ProviderBlock, Reply
from refusalgate.records.results import ChangedReply, Comparison, Decision, Flip, Rate, Result
from refusalgate.records.runs import Likeness, Manifest, Measure, Observation, Phase, Run, Scope
from refusalgate.records.verdicts import Label, RefusalKind, Stage, Verdict

__all__ = [
    "Case",
    "ChangedReply",
    "Checks",
    "Comparison",
    "Decision",
    "ErrorCause",
    "Expect",
    "FinishSignal",
    "Flip",
    "Label",
    "Likeness",
    "Manifest",
    "Measure",
    "Observation",
    "Phase",
    "ProviderBlock",
    "Quarantine",
    "Rate",
    "RefusalKind",
    "Reply",
    "Result",
    "Run",
    "Scope",
    "Stage",
    "Verdict",
]
