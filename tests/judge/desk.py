"""A project whose assistant is a function: real planning, verdicts, gate and commands, no browser.

The tests and benchmarks/changed_replies.py share this.
"""

import json
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

from refusalgate import Config, Reply
from refusalgate.conclusion import gate_run, regate, store_run
from refusalgate.gate import replies_owed
from refusalgate.ratchet.accept import accept_run
from refusalgate.ratchet.examiner import Examiner
from refusalgate.records import Run
from refusalgate.runner.plan import RunRequest, plan_run
from refusalgate.runner.project import Project
from refusalgate.store import RunFolder, find_run


class Desk:
    def __init__(self, root, should_answer, should_refuse=(), **settings):
        (root / "fixtures").mkdir()
        for name, prompts in (("answer", should_answer), ("refuse", should_refuse)):
            if prompts:
                (root / "fixtures" / f"should_{name}.json").write_text(json.dumps(prompts))
        self.config = Config(root=root, **settings)
        self.runs = root / "refusal-runs"

    def configure(self, **settings):
        self.config = replace(self.config, **settings)

    def ask(self, assistant, repeats=None):
        """`assistant(prompt_id, n)` gives the text of the nth reply to a prompt."""
        project = Project(self.config)
        manifest = plan_run(project, RunRequest(repeats=repeats))
        baseline = project.baseline(None, "chromium")
        examiner = Examiner(project.classifier, baseline, self.config.gate)
        observations = []
        for case in project.cases:
            seen = []
            while owed := replies_owed(case, manifest, seen, baseline):
                for key in owed:
                    reply = Reply(text=assistant(case.id, len(seen)))
                    seen.append(
                        examiner.examine(case, project.classifier.observe(case, reply, *key))
                    )
            observations += seen
        self.asked = Counter(seen.prompt_id for seen in observations)
        run = Run(replace(manifest, finished=datetime.now(UTC)), tuple(observations))
        folder = RunFolder(self.runs / manifest.id)
        store_run(folder, run)
        return gate_run(project, folder, run).result

    def start(self, assistant):
        self.ask(assistant)
        self.accept()
        return self

    def gate(self):
        return regate(Project(self.config), ()).result

    def accept(self, reason=None):
        return "\n".join(accept_run(self.config, find_run(self.runs), reason=reason, afresh=False))
