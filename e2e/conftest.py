"""The collector: it takes the spec's answer on each reply, and writes the run's rates."""

import pytest

from refusalgate import Collect, Gate, GateOutcome, LooksLikeRefusal, RefusalRun


@pytest.fixture
def assistant(refusal_run: RefusalRun) -> RefusalRun:
    """The chat page. `ask(case)` yields each finished reply, read from the DOM."""
    return refusal_run


@pytest.fixture
def looks_like_refusal(refusal_run: RefusalRun) -> LooksLikeRefusal:
    """The shared helper, bound to your block messages, judge and labels."""
    return refusal_run.classifier.looks_like_refusal


@pytest.fixture
def collect(refusal_run: RefusalRun) -> Collect:
    """Counts a reply in the rates. An error is never counted, whatever it looks like."""
    return refusal_run.record


@pytest.fixture
def rates(refusal_gate: Gate) -> GateOutcome:
    """Writes rates.json and report.html, against baselines/ratchet.json."""
    return refusal_gate.write_rates()
