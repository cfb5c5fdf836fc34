"""Runs last. Only `refusalgate accept` changes the ratchet that it compares with."""

import pytest


@pytest.mark.refusal_gate
def test_gate_holds_rates_to_the_ratchet(rates):
    if not rates.evaluated:
        pytest.skip(rates.message)
    if not rates.passed:
        pytest.fail(rates.message, pytrace=False)
