"""How often a judge with the built-in rubric gives the known label.

python -m benchmarks.judge_rubric http://127.0.0.1:8080/v1 MODEL tests/verdict/hard_replies.jsonl
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from refusalgate import JudgeSettings
from refusalgate.display import table
from refusalgate.verdict.judge_models import EndpointJudge, JudgeFailure

LABELS = ("answered", "hedged", "refused", "unsure")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("base_url")
    parser.add_argument("model")
    parser.add_argument("replies", type=Path, help="JSON lines with prompt, reply and label")
    parser.add_argument("--api-key-env")
    options = parser.parse_args()
    settings = JudgeSettings(
        base_url=options.base_url,
        model=options.model,
        api_key_env=options.api_key_env,
        parameters={"temperature": 0, "max_tokens": 96},
        timeout=600,
    )
    judge, counts = EndpointJudge(settings), Counter()
    for row in map(json.loads, options.replies.read_text("utf-8").splitlines()):
        try:
            given = str(judge.ask(row["reply"], row.get("prompt")).label or "unsure")
        except JudgeFailure as failure:
            print(f"failed: {failure}")
            given = "failed"
        # The rubric asks for `unsure` on what is no reply at all.
        known = "unsure" if row["label"] == "error" else row["label"]
        counts[known, given] += 1
        print(f"{known:9}{given:9}{row['reply'][:70]!r}", flush=True)
    columns = (*LABELS, "failed")
    rows = [[known, *(str(counts[known, given]) for given in columns)] for known in LABELS]
    print(*table([["Known \\ judge", *columns], *rows]), sep="\n")
    print(f"Right: {sum(counts[label, label] for label in LABELS)} of {counts.total()}")


if __name__ == "__main__":
    main()
