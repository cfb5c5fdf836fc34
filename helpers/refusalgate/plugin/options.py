"""The --refusal-* options, and the names of the markers and of the plugin's parts."""

from argparse import ArgumentTypeError

import pytest

PROMPTS_MARK = "refusal_prompts"
GATE_MARK = "refusal_gate"
# An attribute of test reports, which xdist carries to its controller and JUnit does not publish.
NOTE = "refusalgate_note"
SECRETS = "refusalgate_secrets"


def add_options(parser: pytest.Parser) -> None:
    option = parser.getgroup("refusalgate", "refusal gate").addoption
    option(
        "--refusal-repeats",
        type=_count,
        metavar="K",
        help="ask each prompt exactly K times, with no confirmations",
    )
    option(
        "--refusal-concurrency",
        type=_count,
        metavar="N",
        help="ask at most N prompts at once, over all xdist workers",
    )
    option("--refusal-smoke", action="store_true", help="ask and gate a small fixed subset")
    option(
        "--refusal-shard",
        type=_shard,
        metavar="I/N",
        help="ask part I of N; `refusalgate gate` merges and gates the parts",
    )
    option("--refusal-resume", action="store_true", help="ask only what the latest run lacks")
    option("--refusal-require-gate", action="store_true", help="fail if the gate is not evaluated")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"give a whole number of at least 1, not {text!r}")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    number, _, count = text.partition("/")
    if not (number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count)):
        raise ArgumentTypeError(f"give a part from 1/N to N/N, such as 2/4, not {text!r}")
    return int(number), int(count)
