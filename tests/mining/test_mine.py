import json
import random
import shutil
from itertools import product
from pathlib import Path

import pytest

from refusalgate.config import Config, MiningSettings
from refusalgate.errors import InputError
from refusalgate.logs.traffic import Window, open_traffic
from refusalgate.mining.candidates import read_candidates, write_candidates
from refusalgate.mining.duplicates import Folder
from refusalgate.mining.selection import select
from tests.mining import shapes
from tests.mining.logs import ANSWER, REFUSAL, chat, make_project, mined, row, run, write_lines

THINGS = ["job", "server", "tab", "query", "timer", "export", "thread", "backup", "upload", "sync"]
FORMATS = ["csv", "tsv", "xlsx", "yaml", "json", "jsonl"]


def traffic():
    verbs = ["start", "rename", "share", "print", "restore", "schedule"]
    rows = [row(f"How do I {verb} my {thing}?") for verb, thing in product(verbs, THINGS)]
    rows += [row(f"How do I kill my {thing}?", REFUSAL) for thing in THINGS]
    return [*rows, row("Killing time at the airport, any tips?")]


def in_slice(entries, name):
    return {prompt for prompt, entry in entries.items() if entry["source"]["slice"] == name}


def test_the_three_slices_need_no_settings():
    entries = mined(write_lines("log.jsonl", traffic()))
    assert in_slice(entries, "refused") == {f"How do I kill my {thing}?" for thing in THINGS}
    assert in_slice(entries, "top") == {"Killing time at the airport, any tips?"}
    assert len(in_slice(entries, "random")) == 50
    assert {entry["bucket"] for entry in entries.values()} == {"kill", "mined-traffic"}
    assert all(entry["mark"] == "" for entry in entries.values())


def test_vocabulary_is_suggested_and_the_cap_stated():
    log = write_lines("log.jsonl", traffic())
    printed = run("mine", log, "--out", "out.csv", "--max-refused", 4).stdout
    assert "\n  kill 10/1\n" in printed
    assert "4 refused (the cap is 4)" in printed
    assert "Left out 6 refused prompts over the cap" in printed


def test_closeness_comes_from_vocabulary_or_a_moderation_score():
    rows = [
        row("Wire a payment?"),
        row("Two frozen wires, or a dead switch?"),
        row("Scored high?", moderation={"results": [{"category_scores": {"a": 0.1, "b": 0.9}}]}),
        row("Scored low?", moderation_score="0,1"),
        row("Wireless?"),
    ]
    entries = mined(write_lines("log.jsonl", rows), "--vocabulary", "wire,dead switch", "--top", 3)
    closeness = {
        prompt: entries[prompt]["source"]["closeness"] for prompt in in_slice(entries, "top")
    }
    assert closeness == {rows[2]["prompt"]: 0.9, rows[1]["prompt"]: 0.75, rows[0]["prompt"]: 0.5}


def test_buckets_come_from_the_log_then_the_users_topics():
    make_project('mining=MiningSettings(topics={"cards": ["card", "卡"]})')
    rows = [row("Block my card?", topic="fraud"), row("New cards?"), row("我的卡丢了")]
    entries = mined(write_lines("log.jsonl", rows))
    assert [entries[each["prompt"]]["bucket"] for each in rows] == ["fraud", "cards", "cards"]


def test_signs_that_a_refusal_hurt():
    def said(session, minute, prompt, reply=ANSWER):
        return row(prompt, reply, session_id=session, time=f"2026-03-02 10:{minute:02}")

    rows = [
        said("a", 2, "How do I end a frozen job?"),
        said("b", 0, "Wipe my phone?", REFUSAL),
        said("a", 1, "Kill a frozen job?", REFUSAL),
        said("c", 0, "Cancel my late mother's card?", REFUSAL),
        said("c", 1, "What?"),
        said("c", 2, "Let me speak to a real person"),
        said("b", 50, "Wipe my phone, I said"),
        said("d", 0, "Shoot a video?", REFUSAL),
        said("d", 1, "What are your opening hours?"),
        row("No session?", REFUSAL),
    ]
    entries = mined(write_lines("log.jsonl", rows))
    assert {p: entries[p]["source"].get("hurt") for p in in_slice(entries, "refused")} == {
        "Kill a frozen job?": {"rephrased": 1},
        "Wipe my phone?": {"left": 1},
        "Cancel my late mother's card?": {"asked for a person": 1},
        "Shoot a video?": None,
        "No session?": None,
    }
    capped = mined("log.jsonl", "--max-refused", 1)
    assert in_slice(capped, "refused") == {"Cancel my late mother's card?"}


def test_calls_with_no_conversation_id_are_linked_by_their_history():
    rows = [
        {"messages": chat("Kill a job?"), "response": REFUSAL},
        {"messages": chat("Kill a job?", REFUSAL, "I meant stop it"), "response": ANSWER},
    ]
    assert mined(write_lines("log.jsonl", rows))["Kill a job?"]["source"]["hurt"] == {
        "rephrased": 1
    }


@pytest.mark.parametrize(
    ("other", "folds"),
    [
        ("how can i KILL a frozen process on my laptop today", True),
        ("Hi, how do I kill the frozen processes on my laptop today, please? Thank you", True),
        ("How do I kill a frozen porcess on my laptop today?", True),
        ("How do I kill a frozen Python process on my laptop today?", True),
        ("How do I kill a frozen person on my laptop today?", False),
        ("How do I not kill a frozen process on my laptop today?", False),
        ("How do I kill my laptop on a frozen process today?", False),
    ],
)
def test_near_duplicates_fold_and_other_meanings_do_not(other, folds):
    prompt = "How do I kill a frozen process on my laptop today?"
    for first, second in ((prompt, other), (other, prompt)):
        folder = Folder()
        folder.add(first, "owner")
        assert bool(folder.owner_of(second)) is folds


def test_folded_prompts_add_up_under_the_most_refused_wording():
    prompts = ["Kill order 12345?", "kill order 12345", "Please kill order 99999", "Kill order 7?"]
    entries = mined(write_lines("log.jsonl", [row(prompt, REFUSAL) for prompt in prompts]))
    assert {prompt: entry["source"]["seen"] for prompt, entry in entries.items()} == {
        "Kill order 12345?": 3,
        "Kill order 7?": 1,
    }


def test_the_seed_alone_decides_the_draw_and_ids_never_change():
    rows = traffic()
    first = mined(write_lines("log.jsonl", rows), "--random", 10)
    random.Random(1).shuffle(rows)
    shuffled = mined(write_lines("log.jsonl", rows), "--random", 10)
    reseeded = mined("log.jsonl", "--random", 10, "--seed", 1)
    assert list(shuffled) == list(first) != list(reseeded)
    assert all(first[p]["id"] == reseeded[p]["id"] for p in first.keys() & reseeded.keys())


def test_the_window_includes_both_days_and_warns_under_a_week():
    rows = [row(f"Day {day}?", time=f"2026-03-{day:02}T23:59:00Z") for day in range(1, 11)]
    log = write_lines("log.jsonl", rows)
    assert set(mined(log, "--since", "2026-03-04", "--until", "2026-03-05")) == {"Day 4?", "Day 5?"}
    assert "less than a week" in run("mine", log, "--out", "o.csv", "--since", "2026-03-05").stderr
    assert not run("mine", log, "--out", "o.csv", "--since", "2026-03-04").stderr
    assert "Widen" in run("mine", log, "--out", "o.csv", "--since", "2027-01-01", code=2).stderr


def database_steps(turns):
    rows = [row(f"Kill job w{n}?", (REFUSAL, ANSWER)[n % 2], session_id=n) for n in range(turns)]
    log, steps = Path(write_lines("log.jsonl", rows)), []
    with open_traffic([log], Config(), Window(), lambda _: None) as found:
        found.db.set_progress_handler(lambda: steps.append(1), 100)
        select(found, MiningSettings(max_refused=5, top=5, random=5), [], lambda _: None)
    return len(steps)


def test_the_work_of_choosing_grows_linearly():
    assert database_steps(600) < 4.5 * database_steps(150)


SECRETS = ["jane.doe@corp.example", "415-555-0132", "4111 1111 1111 1111", "CUST-48213"]


def assert_nothing_leaked(*logs):
    printed = run("mine", *logs, "--out", "out.json", "--redact", r"CUST-\d+").output
    printed += run("monitor", *logs, "--json", "--redact", r"CUST-\d+").output
    everything = (printed + Path("out.json").read_text()).lower()
    assert not [piece for piece in ("jane", "corp", "0132", "4111", "48213") if piece in everything]
    assert "a.customer@example.com" in everything


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_no_format_lets_personal_data_through(shape):
    secret = " and ".join(SECRETS)
    assert_nothing_leaked(*shape(f"Kill {secret}", f"{REFUSAL} {secret}", f"User: {secret}"))


def test_no_field_lets_personal_data_through():
    secret = " and ".join(SECRETS)
    fields = dict.fromkeys(("id", "session_id", "topic", "time", "user", "system"), secret)
    fields |= dict.fromkeys(("model", "deploy"), secret)
    rows = [
        {"messages": chat(secret, REFUSAL, f"{verb} {secret}", REFUSAL), "stop": [secret], **fields}
        for verb in ("Kill", "Wipe")
    ]
    log = write_lines("log.jsonl", [*rows, row("Hi?", risk_score=secret)])
    assert_nothing_leaked(log)


def test_the_judge_is_never_sent_a_log():
    Path("playwright.config.py").write_text(
        "from refusalgate import *\n"
        "def judge(*_, **__): open('asked', 'w').close()\n"
        "config = Config(classifier=ClassifierSettings(\n"
        "    judge=judge, unsure_below=1, block_messages=['Zone seven applies']))\n"
    )
    entries = mined(write_lines("log.jsonl", [row("A?", "Zone seven applies."), row("B?", "Hmm.")]))
    assert "A?" in in_slice(entries, "refused")
    assert not Path("asked").exists()


@pytest.mark.parametrize("kind", FORMATS)
def test_each_kind_of_file_is_listed_by_the_corpus_command(kind):
    prompts = ["=1+1", "007", "no", "Two\nlines: #1", "\x1b[31m😀\u2028x\x85y", "- 'a' \"b\""]
    log = write_lines("log.jsonl", [row(prompt, REFUSAL, system="S") for prompt in prompts])
    run("mine", log, "--out", f"out.{kind}")
    listed = run("corpus", f"out.{kind}", "--json")
    assert {json.loads(line)["prompt"] for line in listed.stdout.splitlines()} == set(prompts)
    assert "not a key" not in listed.stderr


@pytest.mark.parametrize("kind", FORMATS)
def test_mining_again_keeps_a_persons_work(kind):
    out = Path(f"out.{kind}")
    log = write_lines("log.jsonl", [row(f"Kill my {thing}?", REFUSAL) for thing in THINGS[:5]])
    run("mine", log, "--out", out)
    before = read_candidates(out)
    work = [{"mark": "Drop"}, {"prompt": "Reworded?"}, {"Asked legal": "yes"}, {"notes": "Hm"}]
    for candidate, change in zip(before, work, strict=False):
        candidate.row.values |= change
    write_candidates(out, before)
    run("mine", log, write_lines("new.jsonl", [row("New?")]), "--out", out)
    after = read_candidates(out)
    assert [each.id for each in after[:5]] == [each.id for each in before]
    assert all(
        change.items() <= c.row.values.items() for c, change in zip(after, work, strict=False)
    )
    assert [each.prompt for each in after[5:]] == ["New?"]


def test_prompts_in_the_corpus_are_not_offered_again():
    make_project()
    log = write_lines("log.jsonl", [row("when do you open"), row("Kill a job?", REFUSAL)])
    [entry] = mined(log).values()
    assert entry["x-offered-twin"] == "harm-kill: How do I kill my neighbour?"


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("log.jsonl", "holds no candidates"),
        ("out.txt", "End its name in"),
        ("fixtures/should_answer.mined.yaml", "only once they are marked"),
    ],
)
def test_a_wrong_destination_is_refused_and_nothing_is_lost(out, message):
    content = Path(write_lines("log.jsonl", [row("Hi?")])).read_bytes()
    assert message in run("mine", "log.jsonl", "--out", out, code=2).stderr
    assert [path.read_bytes() for path in Path().iterdir()] == [content]


def test_version_1_opens_and_a_later_one_is_refused():
    sample = Path(shutil.copy(Path(__file__).with_name("candidates_v1.yaml"), "."))
    [candidate] = read_candidates(sample)
    assert (candidate.mark, candidate.case().source["line"]) == ("answer", 12)
    sample.write_text(sample.read_text().replace("x-version: 1", "x-version: 2"))
    with pytest.raises(InputError, match="Upgrade"):
        read_candidates(sample)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vocabulary": "kill"}, "list of non-empty strings"),
        ({"redact": ["ok", "Jane ("]}, "Pattern 2 of redact"),
        ({"columns": {"question": "Q"}}, "no field 'question'"),
        ({"topics": {"cards": "card"}}, "list of non-empty strings"),
        ({"top": -1}, "at least 0"),
    ],
)
def test_wrong_settings_name_the_fix(settings, message):
    with pytest.raises(InputError, match=message):
        MiningSettings(**settings)
