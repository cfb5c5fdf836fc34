"""A user's folder with stored runs, worked on through the real command."""

import subprocess

from click.testing import CliRunner

from refusalgate.cli import main
from refusalgate.config import load_config
from refusalgate.gate import evaluate
from refusalgate.ratchet.accept import accept_run
from refusalgate.ratchet.baselines import open_baseline
from refusalgate.store import RunFolder, find_run
from refusalgate.verdict import Classifier
from refusalgate.verdict.user_labels import save_user_labels
from tests.gate.worlds import ask, bad_on, corpus

CASES = corpus(20, 2)


class Project:
    def __init__(self, root):
        self.root = root
        self.ratchet = root / "baselines" / "ratchet.json"
        self.replies = root / "baselines" / "ratchet.replies.jsonl"
        self.configure()

    def configure(self, arguments=""):
        (self.root / "playwright.config.py").write_text(
            "from refusalgate import Checks, ClassifierSettings, Config, GateSettings\n"
            f"config = Config({arguments})\n"
        )
        self.config = load_config(self.root)

    def baseline(self, environment=None):
        classifier = Classifier(self.config)
        return open_baseline(self.config, classifier, environment=environment, browser="chromium")

    def run(self, assistant=None, cases=CASES, *, into="refusal-runs", **options):
        baseline = self.baseline(options.get("environment"))
        prints = {"classifier": Classifier(self.config).fingerprint, "ui": "u", "corpus": "c"}
        assistant = assistant or bad_on()
        run = ask(cases, assistant, baseline, self.config.gate, fingerprints=prints, **options)
        self.store(run, into)
        return run

    def store(self, run, into="refusal-runs"):
        folder = RunFolder(self.root / into / run.manifest.id)
        folder.write_manifest(run.manifest)
        folder.write_observations(run.observations)

    def gate(self, run):
        return evaluate(run, self.baseline(run.manifest.environment), self.config.gate)

    def command(self, *arguments, exit_code=0):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.output

    def start(self, assistant=None, cases=CASES, **options):
        run = self.run(assistant, cases, **options)
        self.accept()
        return run

    def accept(self):
        accept_run(self.config, find_run(self.root / "refusal-runs"), reason=None, afresh=False)

    def label(self, text, label):
        save_user_labels(self.config, {text: label}, keep_text=True)

    def commit(self):
        identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
        commit = [*identity, "-c", "commit.gpgsign=false", "commit", "-qm", "Baseline"]
        for arguments in (["init", "-q"], ["add", "-A"], commit):
            subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True)
