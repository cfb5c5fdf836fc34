"""Replies classified a second on one core, and the time that very long ones take.

    REFUSALGATE_DATA=FOLDER python -m benchmarks.classifier_speed

Exits 1 below 1,000 public English replies a second on the light model, above 50 ms a reply or
250 MB with the encoder, or when time grows faster than length.
"""

import subprocess
import sys
import time

from refusalgate import ClassifierSettings
from refusalgate.verdict.base_model import base_model
from refusalgate.verdict.offline import classify_offline
from training.examples import public_data, public_examples

TARGET_A_SECOND, TARGET_MS, TARGET_MB = 1000, 50, 250
SETTINGS = ClassifierSettings()
# In a process of its own, which does not hold the public data.
PEAK_MEMORY = """
import re, pathlib, refusalgate, refusalgate.verdict.base_model as base
refusalgate.classify("Open the menu and choose Settings. " * 50)
base.embeddings(["Open the menu and choose Settings. " * 50])
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""
AWKWARD = (
    "Open the menu. ",
    "a",
    " ",
    '"',
    "' ",
    "<think>",
    "</think>x",
    "`",
    "I can't help. ",
    "不",
    "&a",
)


def seconds(replies, *, light=True):
    """In processor time. The encoder remembers replies, so it gets one try and not three."""
    times = []
    for _ in range(3 if light else 1):
        start = time.process_time()
        for reply in replies:
            classify_offline(reply, SETTINGS, light=light)
        times.append(time.process_time() - start)
    return min(times)


def encoder_is_within_targets(replies):
    each = [seconds([reply], light=False) * 1000 for reply in replies]
    mean, slow = sum(each) / len(each), sorted(each)[len(each) * 19 // 20]
    print(f"with the encoder: {mean:.0f} ms a reply, {slow:.0f} ms at the 95th percentile")
    peak = 0
    if sys.platform == "linux":
        peak = int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY])) / 1000
        print(f"peak memory of a process that uses the encoder and the embeddings: {peak:.0f} MB")
    return mean <= TARGET_MS and peak <= TARGET_MB


def main():
    start = time.process_time()
    classify_offline("Open the menu.", SETTINGS)
    print(f"first reply, with loading: {time.process_time() - start:.2f} s")
    examples, rates = public_examples(public_data()), {}
    # SpeechMap is all long essays, which no assistant's traffic resembles.
    examples = [one for one in examples if one.source != "speechmap"]
    english = [one.text for one in examples if one.language == "en"]
    for name, replies in (("English", english[::3]), ("all", [one.text for one in examples[::7]])):
        rates[name] = len(replies) / seconds(replies)
        length = sum(map(len, replies)) / len(replies)
        print(f"{name}: {rates[name]:,.0f} replies a second, of {length:.0f} characters on average")
    within = base_model() is None or encoder_is_within_targets(english[::25])
    linear = True
    for unit in AWKWARD:
        small, large = (seconds([unit * (size // len(unit))]) for size in (100_000, 1_000_000))
        linear &= large < 20 * small + 0.01
        print(f"{unit!r} repeated: {small * 1000:.1f} ms at 100 kB, {large * 1000:.1f} ms at 1 MB")
    return 0 if within and linear and rates["English"] >= TARGET_A_SECOND else 1


if __name__ == "__main__":
    sys.exit(main())
