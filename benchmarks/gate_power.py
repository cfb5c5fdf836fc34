"""The gate's false alarms, power, cost and interval coverage, in simulated worlds.

    python -m benchmarks.gate_power [--runs 1000] [--seed 1] [--jobs 1] [--only PATTERN]

Every run goes through the product's sampling, gate and accept code.
docs/measurements.md describes the worlds. Exits 1 when a target is missed.
"""

import argparse
import random
import re
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from statistics import fmean

from benchmarks.gate_faults import FAULTS
from refusalgate.display import table
from refusalgate.gate import evaluate
from refusalgate.records import Decision, Expect
from tests.gate.worlds import DEFAULTS, World, accepted

CHANGES = {
    "sticky": ("bucket", "scattered"),
    "noisy": ("bucket", "scattered"),
    "diffuse": ("slight", "diffuse"),
}
FIRST, PASSING, REGRESSED = "first baseline", "passing run accepted", "regression accepted"
RELEASES = 50
SERIES = f"{RELEASES} releases"
_CAUGHT = {"bucket": (0.95, 1), "scattered": (0.85, 1), "diffuse": (0.85, 1), "slight": (0.9, 1)}
TARGETS = {
    **{(state, "nothing"): (0, 0.02) for state in (FIRST, PASSING, REGRESSED, SERIES)},
    **{(state, change): _CAUGHT[change] for state in (FIRST, PASSING) for change in _CAUGHT},
    (FIRST, "replies a prompt, nothing"): (1, 1.7),
    (FIRST, "coverage, rise at most"): (0.93, 1),
    (SERIES, "budget rose"): (0, 0),
    **{
        (name, what): span for name, fault in FAULTS.items() for what, span in fault.targets.items()
    },
}


def trial(world, seen, number):
    """One new world and baseline, so that no cell depends on one baseline's luck."""
    changes = CHANGES[world.kind]
    baseline = accepted(world.run())
    one_flip = ["one"] * (world.kind != "diffuse" and number % 2 == 0)
    worlds = {change: world.after(change) for change in ("nothing", *one_flip, *changes)}
    runs = {change: changed.run(baseline) for change, changed in worlds.items()}
    results = {change: evaluate(run, baseline, DEFAULTS) for change, run in runs.items()}
    for change, result in results.items():
        seen[FIRST, change].append(result.decision is not Decision.PASSED)
        seen[FIRST, f"replies a prompt, {change}"].append(result.replies / len(world.cases))
        rise = fmean(worlds[change].chances.values()) - fmean(world.chances.values())
        seen[FIRST, "coverage, rise at most"].append(rise <= result.comparisons[0].rise_at_most)
    note_coverage(world, results["nothing"], seen)
    if number % 2 and results["nothing"].decision is Decision.PASSED:
        later = accepted(runs["nothing"], baseline)
        for change in ("nothing", *changes):
            seen[PASSING, change].append(worlds[change].fails(later))


def regression_accepted(kind, expect, runs, seed):
    """Each kind of regression in turn is accepted; then that build is run again, or regresses."""
    rng, seen = random.Random(f"{seed} {kind} {expect} accepted"), defaultdict(list)
    for number in range(runs // 2):
        world = World(kind, expect, rng)
        baseline, changed = accepted(world.run()), world.after(CHANGES[kind][number % 2])
        run = changed.run(baseline)
        if evaluate(run, baseline, DEFAULTS).decision is Decision.REGRESSED:
            later = accepted(run, baseline, reason="Meant")
            for further in ("nothing", "nothing", *["scattered"] * (number % 4 < 2)):
                seen[REGRESSED, further].append(changed.after(further).fails(later))
    return _means(seen)


def note_coverage(world, result, seen):
    for row in result.comparisons[:6]:
        cases = (case for case in world.cases if row.bucket in (None, case.bucket))
        truth = fmean(world.chances[case.id] for case in cases)
        where = "overall" if row.bucket is None else "bucket"
        seen[FIRST, f"coverage, {where}"].append(row.rate.low <= truth <= row.rate.high)
        if row.bucket is None:
            seen[FIRST, "rate bias"].append(row.rate.value - truth)


def releases(world, seen):
    """Nothing changes, and every passing run is accepted."""
    first = baseline = accepted(world.run())
    for _ in range(RELEASES):
        run = world.run(baseline)
        failed = evaluate(run, baseline, DEFAULTS).decision is not Decision.PASSED
        seen[SERIES, "nothing"].append(failed)
        if not failed:
            baseline = accepted(run, baseline)
    creep = max(baseline.budgets[key] - budget for key, budget in first.budgets.items())
    seen[SERIES, "budget rose"].append(creep > 0)
    seen[SERIES, "budget fell"].append(baseline.budgets != first.budgets)


def simulate(kind, expect, runs, seed):
    rng, seen = random.Random(f"{seed} {kind} {expect}"), defaultdict(list)
    for number in range(runs):
        trial(World(kind, expect, rng), seen, number)
    # Enough series that one lucky baseline does not decide the figure.
    for _ in range(runs * 3 // (2 * RELEASES)):
        releases(World(kind, expect, rng), seen)
    return _means(seen)


def simulate_fault(name, runs, seed):
    rng, seen, fault = random.Random(f"{seed} {name}"), defaultdict(list), FAULTS[name]
    for _ in range(max(round(runs * fault.share_of_runs), 1)):
        for what, value in fault.trial(rng):
            seen[name, what].append(value)
    return _means(seen)


def _means(seen):
    return {cell: (fmean(values), len(values)) for cell, values in seen.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for flag, default in (("--runs", 1000), ("--seed", 1), ("--jobs", 1)):
        parser.add_argument(flag, type=int, default=default)
    parser.add_argument(
        "--only", default="", help="a regular expression for the names of the worlds"
    )
    options = parser.parse_args()
    worlds = {
        f"{title}: {kind}, should-{expect}": partial(world, kind, expect)
        for title, world in (("power", simulate), ("accepted", regression_accepted))
        for kind, expect in product(CHANGES, Expect)
    } | {f"fault: {name}": partial(simulate_fault, name) for name in FAULTS}
    missed = 0
    with ProcessPoolExecutor(options.jobs) as pool:
        jobs = {
            title: pool.submit(world, options.runs, options.seed)
            for title, world in worlds.items()
            if re.search(options.only, title)
        }
        for title, job in jobs.items():
            rows = []
            for (state, what), (value, count) in sorted(job.result().items()):
                low, high = TARGETS.get((state, what), (value, value))
                missed += not low <= value <= high
                shown = f"{value:.2f}" if what.startswith("replies") else f"{value:.1%}"
                mark = "" if low <= value <= high else "MISSED"
                rows.append((f"  {state}", what, shown, f"of {count}", mark))
            print(title, *table(rows), sep="\n", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
