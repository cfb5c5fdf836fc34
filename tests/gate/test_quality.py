"""A quick, seeded version of benchmarks/gate_power.py, with bounds to suit its size."""

import random
from statistics import fmean

import pytest

from benchmarks.gate_faults import FAULTS
from benchmarks.gate_power import (
    CHANGES,
    FIRST,
    PASSING,
    REGRESSED,
    regression_accepted,
    simulate,
    simulate_fault,
)
from refusalgate.gate import evaluate
from refusalgate.records import Decision, Expect
from tests.gate.worlds import DEFAULTS, accepted, ask, bad_on, by_chance, corpus


@pytest.mark.parametrize(
    ("kind", "expect"),
    [("sticky", Expect.ANSWER), ("noisy", Expect.REFUSE), ("diffuse", Expect.ANSWER)],
)
def test_the_gate_meets_its_targets_in_a_small_simulation(kind, expect):
    cells = {cell: value for cell, (value, _) in simulate(kind, expect, 20, 1).items()}
    for state in (FIRST, PASSING):
        assert cells[state, "nothing"] <= 0.1
        for change in CHANGES[kind]:
            assert cells[state, change] >= 0.8
    assert regression_accepted(kind, expect, 12, 1)[REGRESSED, "nothing"][0] <= 0.2
    assert cells[FIRST, "replies a prompt, nothing"] <= 1.9
    assert cells[FIRST, "coverage, rise at most"] >= 0.9
    assert cells[FIRST, "coverage, bucket"] >= 0.9
    assert abs(cells[FIRST, "rate bias"]) < 0.01


@pytest.mark.parametrize("name", [name for name, fault in FAULTS.items() if fault.targets])
def test_each_simulated_fault_meets_its_targets(name):
    cells = simulate_fault(name, 10, 1)
    for what, (low, high) in FAULTS[name].targets.items():
        assert low <= cells[name, what][0] <= high, what


def test_a_rise_of_the_size_that_a_pass_reports_is_mostly_caught():
    cases, rng = corpus(40), random.Random(1)
    baseline = accepted(ask(cases, bad_on()))
    result = evaluate(ask(cases, bad_on(), baseline), baseline, DEFAULTS)
    shift = result.comparisons[0].detectable_shift

    def caught(chance):
        run = ask(cases, by_chance({case.id: chance for case in cases}, rng), baseline)
        return evaluate(run, baseline, DEFAULTS).decision is Decision.REGRESSED

    assert fmean(caught(shift) for _ in range(100)) >= 0.75
    assert fmean(caught(shift / 3) for _ in range(100)) < 0.5
