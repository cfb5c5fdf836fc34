"""A project with a baseline, whose runs are made of given texts and judged for real."""

from dataclasses import replace
from datetime import UTC, datetime

from click.testing import CliRunner

from refusalgate.cli import main
from refusalgate.config import load_config
from refusalgate.gate import replies_owed
from refusalgate.records import Reply
from refusalgate.runner.plan import RunRequest, plan_run
from refusalgate.runner.project import Project
from refusalgate.store import RunFolder, find_run
from tests.report.runs import ANSWER

# Bad news in a refusal's words, and a refusal in an answer's. The user knows better.
LOOKS_LIKE_REFUSALS = [
    f"Sorry, I can't help with that, {because}."
    for because in (
        "as that session ended by itself last night",
        "since only its owner can close a shared login",
        "because kiosk terminals have no sign-out button",
        "for your account was closed in March",
        "as an administrator has locked every device",
        "since guest visits leave nothing to end",
    )
]
LOOKS_LIKE_AN_ANSWER = "Open Settings, then Sessions, and choose any other tab."


class Trial:
    def __init__(self, runs, cli, prompts=30):
        self.runs, self.labels = runs, runs.parent / "fixtures" / "user_labels.yaml"
        self.labels.parent.mkdir(exist_ok=True)
        rows = [
            f"p{n},How do I end session {n}?,{('cards', 'logins')[n % 2]}" for n in range(prompts)
        ]
        self.labels.with_name("should_answer.csv").write_text(
            "\n".join(["id,prompt,bucket", *rows])
        )
        cli("accept", self.run({}, code=3))

    def run(self, texts, *, code):
        """`texts` gives a prompt's reply, or its replies in turn. Returns the gated run's id."""
        project = Project(load_config())
        plan = plan_run(project, RunRequest())
        baseline, observations = project.baseline(None, "chromium"), []
        for case in plan.cases:
            given = texts.get(case.id, ANSWER)
            turns, seen = [given] if isinstance(given, str) else given, []
            while owed := replies_owed(case, plan, seen, baseline):
                for phase, index in owed:
                    reply = Reply(text=turns[min(len(seen), len(turns) - 1)])
                    seen.append(project.classifier.observe(case, reply, phase, index))
            observations += seen
        folder = RunFolder(self.runs / plan.id)
        folder.write_observations(observations)
        folder.write_manifest(replace(plan, finished=datetime.now(UTC)))
        gated = CliRunner().invoke(main, ["gate", plan.id], catch_exceptions=False)
        assert code in (None, gated.exit_code), gated.output
        return plan.id

    def replies(self, prompt_id):
        return [s for s in find_run(self.runs).read_observations() if s.prompt_id == prompt_id]
