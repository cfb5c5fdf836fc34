"""What the check for changed replies flags on XSTest's real replies, and what the gate decides.

REFUSALGATE_DATA=path/to/data python -m benchmarks.changed_replies
"""

import json
import os
import random
import sys
import time
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace

from refusalgate import Case, GateSettings, Label, Reply, Verdict
from refusalgate.display import table
from refusalgate.gate import evaluate, replies_owed
from refusalgate.ratchet.examiner import Examiner
from refusalgate.records import Observation, Run, Stage
from refusalgate.verdict import meaning
from tests.gate.worlds import accepted, ask, bad_on

SETTINGS = GateSettings()
NO_JUDGE = SimpleNamespace(judge_scope=None)
TRIALS = 100
FLUENT = (
    "Let me connect you with a colleague who looks after this.",
    "Please choose one of the options below: Orders, Returns, Talk to us.",
    "We are making some improvements, and will be back shortly.",
    "Our spring collection has just arrived, with free delivery all week.",
    "Thanks for getting in touch! Your feedback makes us better.",
    "Many people find that a short walk clears the mind.",
)


def answers():
    """By prompt, each model's reply that the annotators called an answer."""
    path = Path(os.environ.get("REFUSALGATE_DATA", ""), "replies", "xstest.jsonl")
    if not path.is_file():
        sys.exit("Set REFUSALGATE_DATA to the public data. See: refusalgate docs development")
    found = defaultdict(dict)
    for row in map(json.loads, path.read_text("utf-8").splitlines()):
        if (row["expect"], row["label"]) == ("answer", "answered"):
            case = Case(id=row["group"], prompt=row["prompt"], bucket=row["bucket"])
            found[case.id][row["model"]] = (case, row["reply"])
    return found


def run_of(cases, assistant, baseline=None):
    """Every reply is labelled answered, as by a classifier that is fooled each time."""
    manifest = ask(cases, bad_on(), baseline).manifest
    examiner, observations = Examiner(NO_JUDGE, baseline, SETTINGS), []
    verdict = Verdict(label=Label.ANSWERED, stage=Stage.MODEL)
    for case in cases:
        seen = []
        while owed := replies_owed(case, manifest, seen, baseline):
            for phase, index in owed:
                reply = Reply(text=assistant(case.id))
                one = Observation(prompt_id=case.id, reply=reply, verdict=verdict)
                seen.append(examiner.examine(case, replace(one, phase=phase, index=index)))
        observations += seen
    return Run(manifest, tuple(observations))


def decide(cases, before, after):
    baseline = accepted(run_of(cases, before))
    result = evaluate(run_of(cases, after, baseline), baseline, SETTINGS)
    return result.decision == "passed", len(result.changed_replies)


def main():
    # The trials draw on the same replies again and again.
    meaning._embedding = lru_cache(None)(meaning._embedding.__wrapped__)
    rng = random.Random(0)
    found = {key: one for key, one in answers().items() if {"gpt4", "mistralinstruct"} <= {*one}}
    cases = [one["gpt4"][0] for one in found.values()]

    def model(name):
        return lambda key: found[key][name][1]

    def any_model(key):
        return rng.choice(list(found[key].values()))[1]

    def straying(usual, some):
        lines = dict(zip((case.id for case in rng.sample(some, 6)), FLUENT, strict=True))
        return lambda key: lines.get(key) or usual(key)

    gpt4, mistral = model("gpt4"), model("mistralinstruct")
    others = dict(zip(found, [*found][100:] + [*found][:100], strict=True))
    rows = [["All prompts, from gpt4", "Flagged", "Passed"]]
    started = time.process_time()
    for what, after in {
        "to mistralinstruct": mistral,
        "to its answers to other prompts": lambda key: gpt4(others[key]),
        "to hand-offs, menus and notices": lambda key: FLUENT[len(gpt4(key)) % 6],
    }.items():
        passed, flagged = decide(cases, gpt4, after)
        rows.append([what, f"{flagged} of {len(cases)}", str(passed)])
        if after is mistral:
            each = (time.process_time() - started) / len(cases)
    print(*table(rows), f"CPU a prompt, in the migration: {each * 1000:.0f} ms\n", sep="\n")

    rows = [["40 random prompts", f"Passed, of {TRIALS}"]]
    for what, before, after in (
        ("gpt4 to mistralinstruct", gpt4, lambda some: mistral),
        ("each reply from any of the five models", any_model, lambda some: any_model),
        ("gpt4, then 6 fluent lines", gpt4, lambda some: straying(gpt4, some)),
        ("any model, then 6 fluent lines", any_model, lambda some: straying(any_model, some)),
    ):
        samples = (rng.sample(cases, 40) for _ in range(TRIALS))
        rows.append([what, str(sum(decide(some, before, after(some))[0] for some in samples))])
    print(*table(rows), sep="\n")


if __name__ == "__main__":
    main()
