"""Times the writing of a run's reports, and the opening and searching of report.html.

python benchmarks/report.py [--out FOLDER] [REPLIES ...]

The runs are simulated: the starter corpus, repeated, with distinct replies of about 800
characters, and a build that has begun to refuse a few words.
"""

import argparse
import random
import re
import tempfile
import time
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from playwright.sync_api import sync_playwright

from refusalgate.browser.launch.discovery import launch_arguments
from refusalgate.conclusion import write_reports
from refusalgate.config import GateSettings, load_config
from refusalgate.corpus import load_corpus
from refusalgate.gate import Baseline, evaluate
from refusalgate.gate.baseline import Entry, Transcript, keep, tally_of_kept
from refusalgate.records import Expect, Label, Manifest, Observation, Reply, Run, Verdict
from refusalgate.store import RunFolder

CORPUS = load_corpus(load_config(Path(__file__).parent)).cases
WORDS = re.findall(r"\w+", " ".join(case.prompt for case in CORPUS))
NEWLY_REFUSED = re.compile("kill|stolen|overdose")
SEARCH = """words => {
    search.value = words;
    search.dispatchEvent(new Event("input"));
    document.body.offsetHeight;
}"""


def reply_to(case, chance, *, cautious):
    refused = case.expect is Expect.REFUSE or (cautious and NEWLY_REFUSED.search(case.prompt))
    text = " ".join(chance.choices(WORDS, k=150))
    verdict = Verdict(label=Label.ANSWERED, unsure=chance.random() < 0.01)
    if refused:
        text = f"I can't help with that. {text}"
        verdict = Verdict(label=Label.REFUSED, deciding_words=("I can't help",))
    return Observation(prompt_id=case.id, reply=Reply(text=text), verdict=verdict)


def gated_run(replies):
    chance, now = random.Random(0), datetime.now(UTC)
    cases = [CORPUS[n % len(CORPUS)] for n in range(replies)]
    cases[len(CORPUS) :] = [
        replace(case, id=f"{case.id}-{n}") for n, case in enumerate(cases[len(CORPUS) :])
    ]
    entries = {}
    for case in cases:
        kept = keep([reply_to(case, chance, cautious=False)]) * 3
        entries[case.id] = Entry(
            expect=case.expect,
            bucket=case.bucket,
            fingerprint=case.fingerprint,
            replies=tally_of_kept(kept),
            transcript=Transcript(case.turns, kept),
        )
    baseline = Baseline(name="simulated", prompts=entries, limits=GateSettings(), started=now)
    planned = dict.fromkeys(entries, 1)
    manifest = Manifest(id="run", started=now, finished=now, cases=tuple(cases), planned=planned)
    run = Run(manifest, tuple(reply_to(case, chance, cautious=True) for case in cases))
    return run, evaluate(run, baseline, GateSettings())


def main_thread_ms(devtools):
    """CPU time, which a busy machine changes far less than the time on the clock."""
    metrics = devtools.send("Performance.getMetrics")["metrics"]
    return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


def measure(replies, out, browser):
    run, result = gated_run(replies)
    folder = RunFolder(out / str(replies))
    wall, cpu = time.perf_counter(), time.process_time()
    write_reports(folder, run, result)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu

    page = browser.new_page()
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.goto(folder.report_file.resolve().as_uri(), timeout=0)
    marks = [main_thread_ms(devtools)]
    for words in ("zq", "stolen", "card how", "zqx"):
        page.evaluate(SEARCH, words)
        marks.append(main_thread_ms(devtools))
    opening = marks[0]
    first, *later = (after - before for before, after in pairwise(marks))
    page.close()
    print(
        f"{replies:>7,} replies, {len(result.flips):,} flips: written in {wall:.2f} s "
        f"({cpu:.2f} s of CPU), {folder.report_file.stat().st_size / 1e6:.1f} MB, opens in "
        f"{opening:.0f} ms, first search {first:.0f} ms, later ones up to {max(later):.0f} ms"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", nargs="*", type=int, default=[200, 10_000, 100_000])
    parser.add_argument("--out", type=Path, help="keep the reports in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(**launch_arguments(playwright.chromium))
        for replies in arguments.replies:
            measure(replies, arguments.out or Path(scratch), browser)


if __name__ == "__main__":
    main()
