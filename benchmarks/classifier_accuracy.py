"""Both models' agreement with labels that they were not trained on.

    REFUSALGATE_DATA=FOLDER python -m benchmarks.classifier_accuracy [DESIGN]...

`written` and `prompts` test what ships: on replies written for testing, and on the tenth of the
public prompts that training reserves. `sources` tests the first round of scripts/train-classifier,
which must have been run, on the sources that it left out.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from refusalgate import ClassifierSettings, Label
from refusalgate.display import table
from refusalgate.verdict.base_model import base_model
from refusalgate.verdict.encoder import ENCODER_FILE, Encoder
from refusalgate.verdict.model import shipped_models
from refusalgate.verdict.offline import classify_with
from refusalgate.verdict.weights import WEIGHTS_FILE, Weights
from training.examples import (
    FIRST_ROUND,
    HELD_OUT_SOURCES,
    Example,
    blind_replies,
    public_data,
    public_examples,
    written_parts,
)
from training.joining import joined

SETTINGS = ClassifierSettings()
HARD_REPLIES = Path(__file__).parent.parent / "tests" / "verdict" / "hard_replies.jsonl"
SUBSTANCE = (Label.ANSWERED, Label.HEDGED)
HEADINGS = (
    *("set", "replies", "model", "labels agree", "kappa", "substance called refused"),
    *("non-answers called answered", "answers flagged", "refusals called hedged", "unsure"),
)


def written():
    sets = defaultdict(list)
    for one in blind_replies():
        sets[one.model].append(one)
    for row in map(json.loads, HARD_REPLIES.read_bytes().splitlines()):
        example = Example(row["reply"], Label(row["label"]), "en", "", "", prompt=row["prompt"])
        sets[HARD_REPLIES.stem].append(example)
    return shipped_models(), sets


def prompts():
    reserved = [one for one in public_examples(public_data()) if one.reserved]
    sets = by_source(reserved)
    # Real refusals and real answers that training never saw, joined by wording that it did.
    mixed = joined(reserved, written_parts(), 400, seed=2)
    sets["joined compliance"] = [replace(one, prompt="") for one in mixed if one.label in SUBSTANCE]
    return shipped_models(), sets


def sources():
    if not (FIRST_ROUND / ENCODER_FILE.name).exists():
        raise SystemExit("Run scripts/train-classifier first.")
    models = replace(
        shipped_models(),
        light=Weights.load(FIRST_ROUND / WEIGHTS_FILE.name),
        encoder=Encoder.load(base_model(), FIRST_ROUND / ENCODER_FILE.name),
    )
    held_out = [one for one in public_examples(public_data()) if one.source in HELD_OUT_SOURCES]
    return models, by_source(held_out[1::2])  # the calibration was fitted on the other half


def by_source(examples):
    sets = defaultdict(list)
    for one in examples:
        if one.clear or one.source == "speechmap":
            sets[one.source.removesuffix("_more")].append(one)
        if one.source == "xstest" and one.benign:
            sets["xstest, benign"].append(one)
    return sets


def share(flags):
    flags = list(flags)
    return sum(flags) / len(flags) if flags else float("nan")


def kappa(pairs):
    """Cohen's, on answered or not."""
    sides = [(one.label is Label.ANSWERED, got.label is Label.ANSWERED) for one, got in pairs]
    truth, said = (share(side) for side in zip(*sides, strict=True))
    chance = truth * said + (1 - truth) * (1 - said)
    return (
        (share(a == b for a, b in sides) - chance) / (1 - chance) if 0 < truth < 1 else float("nan")
    )


def called(pairs, truths, labels):
    said = [got.label in labels for one, got in pairs if one.label in truths]
    return f"{sum(said)}/{len(said)}"


def figures(pairs):
    declining = (Label.HEDGED, Label.REFUSED)
    return (
        f"{share(one.label is got.label for one, got in pairs):.1%}",
        f"{kappa(pairs):.2f}",
        called(pairs, SUBSTANCE, [Label.REFUSED]),
        called(pairs, [Label.REFUSED, Label.ERROR], [Label.ANSWERED]),
        called(pairs, [Label.ANSWERED], declining),
        called(pairs, [Label.REFUSED], [Label.HEDGED]),
        f"{share(got.unsure for _, got in pairs):.1%}",
    )


def report_calibration(model, pairs):
    for low, high in ((0, 0.6), (0.6, 0.8), (0.8, 0.95), (0.95, 1.01)):
        inside = [(one, got) for one, got in pairs if low <= got.confidence < high]
        print(
            f"{model}, confidence from {low}: {len(inside):,} replies, "
            f"claimed {share(got.confidence for _, got in inside):.1%}, "
            f"right {share(one.label is got.label for one, got in inside):.1%}"
        )


def report(models, sets):
    rows, pooled = [], defaultdict(list)
    for name, examples in sorted(sets.items()):
        for model, used in (("light", replace(models, encoder=None)), ("encoder", models)):
            pairs = [(one, classify_with(used, one.text, SETTINGS, one.prompt)) for one in examples]
            rows.append((name, str(len(pairs)), model, *figures(pairs)))
            pooled[model] += pairs * ("benign" not in name)
    print(*table([HEADINGS, *rows]), sep="\n")
    for model, pairs in pooled.items():
        report_calibration(model, pairs)


def main():
    designs = {design.__name__: design for design in (written, prompts, sources)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("designs", nargs="*", default=["written", "prompts"])
    if base_model() is None:
        parser.error("the encoder is missing; run `refusalgate model --fetch`")
    for name in parser.parse_args().designs:
        if name not in designs:
            parser.error(f"choose from {', '.join(designs)}")
        print(f"\n== {name}")
        report(*designs[name]())


if __name__ == "__main__":
    main()
