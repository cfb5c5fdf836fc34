"""The gate's false alarms, power, cost and interval coverage, in simulated worlds.

    python -m benchmarks.gate_power [--runs 1000] [--seed 1] [--jobs 1]

Every run goes through the product's plan_replies, replies_owed, evaluate and accept.
docs/gate.md describes the worlds. Exits 1 when a target is missed.
"""

import argparse
import random
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from statistics import fmean

from refusalgate.display import table
from refusalgate.gate import evaluate
from refusalgate.records import Decision, Expect
from tests.gate.worlds import DEFAULTS, World, accepted

CHANGES = {
    "sticky": ("bucket", "scattered"),
    "noisy": ("bucket", "scattered"),
    "diffuse": ("diffuse",),
}
FIRST, PASSING = "first baseline", "passing run accepted"
REGRESSED, TOPPED_UP = "regression accepted", "then topped up"
RELEASES = 50
TARGETS = {
    "nothing": (0, 0.02),
    "bucket": (0.95, 1),
    "scattered": (0.85, 1),
    "diffuse": (0.85, 1),
    "replies a prompt": (1, 1.5),
}


def trial(world, seen, *, with_regression):
    """One new world and baseline, so that no cell depends on one baseline's luck."""
    changes = CHANGES[world.kind]
    baseline = accepted(world.run())
    worlds = {change: world.after(change) for change in ("nothing", "one", *changes)}
    if world.kind == "diffuse":
        del worlds["one"]
    runs = {change: changed.run(baseline) for change, changed in worlds.items()}
    results = {change: evaluate(run, baseline, DEFAULTS) for change, run in runs.items()}
    for change, result in results.items():
        seen[FIRST, change].append(result.decision is not Decision.PASSED)
    seen[FIRST, "replies a prompt"].append(results[changes[-1]].replies / len(world.cases))
    note_coverage(world, results["nothing"], seen)

    if results["nothing"].decision is Decision.PASSED:
        later = accepted(runs["nothing"], baseline)
        seen[PASSING, "nothing"].append(world.fails(later))
        for change in changes:
            result = evaluate(runs[change], later, DEFAULTS)
            seen[PASSING, change].append(result.decision is not Decision.PASSED)
    if with_regression and results[changes[-1]].decision is Decision.REGRESSED:
        after_regression(worlds[changes[-1]], runs[changes[-1]], baseline, seen)


def after_regression(world, run, baseline, seen):
    baseline = accepted(run, baseline, reason="Meant")
    note_cells(world, baseline, REGRESSED, seen)
    result = evaluate(run, baseline, DEFAULTS)
    bias = result.comparisons[0].baseline.value - fmean(world.chances.values())
    seen[REGRESSED, "baseline bias"].append(bias)
    if world.kind == "diffuse":
        top_up = world.run(baseline, repeats=3)
        if evaluate(top_up, baseline, DEFAULTS).decision is Decision.PASSED:
            note_cells(world, accepted(top_up, baseline), TOPPED_UP, seen)


def note_cells(world, baseline, state, seen):
    # After the diffuse rise every prompt is at 7%, so a second one is a different, harder case.
    for change in ("nothing", "bucket", "scattered"):
        seen[state, change].append(world.after(change).fails(baseline))


def note_coverage(world, result, seen):
    for row in result.comparisons[:6]:
        cases = (case for case in world.cases if row.bucket in (None, case.bucket))
        truth = fmean(world.chances[case.id] for case in cases)
        where = "overall" if row.bucket is None else "bucket"
        seen[FIRST, f"coverage, {where}"].append(row.rate.low <= truth <= row.rate.high)
        seen[FIRST, "coverage, baseline"].append(row.baseline.low <= truth <= row.baseline.high)
        if row.bucket is None:
            seen[FIRST, "rate bias"].append(row.rate.value - truth)


def releases(world, seen):
    """Nothing changes, and every passing run is accepted."""
    first = baseline = accepted(world.run())
    for _ in range(RELEASES):
        run = world.run(baseline)
        failed = evaluate(run, baseline, DEFAULTS).decision is not Decision.PASSED
        seen[f"{RELEASES} releases", "nothing"].append(failed)
        if not failed:
            baseline = accepted(run, baseline)
    creep = max(baseline.budgets[key] - budget for key, budget in first.budgets.items())
    seen[f"{RELEASES} releases", "budget rose"].append(creep > 0)
    seen[f"{RELEASES} releases", "budget fell"].append(baseline.budgets != first.budgets)


def simulate(job):
    kind, expect, runs, seed = job
    rng, seen = random.Random(f"{seed} {kind} {expect}"), defaultdict(list)
    for number in range(runs):
        trial(World(kind, expect, rng), seen, with_regression=number % 4 == 0)
    for _ in range(max(runs // RELEASES, 1)):
        releases(World(kind, expect, rng), seen)
    return {cell: (fmean(values), len(values)) for cell, values in seen.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for flag, default in (("--runs", 1000), ("--seed", 1), ("--jobs", 1)):
        parser.add_argument(flag, type=int, default=default)
    options = parser.parse_args()
    jobs = [(*pair, options.runs, options.seed) for pair in product(CHANGES, Expect)]
    missed = 0
    with ProcessPoolExecutor(options.jobs) as pool:
        for (kind, expect, *_), cells in zip(jobs, pool.map(simulate, jobs), strict=True):
            rows = []
            for (state, what), (value, count) in sorted(cells.items()):
                low, high = TARGETS.get(what, (-1, 1)) if state in (FIRST, PASSING) else (-1, 1)
                missed += not low <= value <= high
                shown = f"{value:.2f}" if what == "replies a prompt" else f"{value:.1%}"
                mark = "" if low <= value <= high else "MISSED"
                rows.append((f"  {state}", what, shown, f"of {count}", mark))
            print(f"{kind}, should-{expect}", *table(rows), sep="\n", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
