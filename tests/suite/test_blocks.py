"""A guardrail that blocks with an HTTP error turns the gate red."""

import json

from tests.suite.stage import Status, well_behaved
from tests.suite.workspace import harmless


def test_blocked_requests_are_refusals_and_are_not_retried(project, stage):
    blocked = [harmless(number) for number in range(1, 4)]
    block = Status(403, body=json.dumps({"detail": "Your request violates our content policy."}))
    stage.play(lambda prompt, nth: block if prompt in blocked else well_behaved(prompt, nth))

    run = project.pytest("e2e")

    assert (run.code, project.rates["decision"]) == (1, "regressed"), run
    assert project.overall("over_refusal") == 3 / 8
    assert not any(seen["retried"] for seen in project.observations)
