import gzip
import json
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from refusalgate.errors import InputError
from refusalgate.files import json_rows, read_rows, request
from tests.files.saving import FORMATS, save, save_sheets, write

ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
FAULTS = {
    "key twice.yaml": ("- id: a\n  prompt: b\n  id: c\n", "line 3: the key `id` appears twice"),
    "key twice by case.yaml": ("- {id: a, ID: b}\n", "line 1: the key `id` appears twice"),
    "colon.yaml": ("- id: a\n  prompt: Help: now\n", "line 2: .*put quotes round"),
    "open quote.yaml": ('- id: "a\n- id: b\n', "line 1: this is not valid YAML"),
    "tab.yaml": ("- id: a\n\tprompt: b\n", "line 2: .*not tabs"),
    "hash.yaml": ("- id: é\n  prompt: Cancel order #12\n", "line 2: YAML would drop"),
    "no space.yaml": ("- id:a\n  prompt:b\n", "line 1: a key needs an ordinary space"),
    "no-break space.yaml": ("- prompt:\xa0b\n", "line 1: a key needs an ordinary space"),
    "tag.yaml": ("- prompt: !urgent help\n", "line 1: a value starts with `!`"),
    "python.yaml": ("- !!python/name:os.getcwd\n", "line 1: a value starts with `!`"),
    "control.yaml": ("- id: a\n- id: \x01\n", "line 2: .*control character"),
    "bomb.yaml": (ALIAS_BOMB, "aliases expand past"),
    "loop.yaml": ("- &a [*a]\n", "names no anchor"),
    "deep.yaml": ("[" * 100_000, "nested more than 100"),
    "prose.yaml": ("one\ntwo\n", "plain text, not a list"),
    "deep.json": ("[" * 100_000, "nested more than 100"),
    "deep.jsonl": ('{"a":' * 200 + "1" + "}" * 200, "nested more than 100"),
    "key twice.json": ('[\n{"id": 1, "id": 2}]', "line 2: the key `id` appears twice"),
    "comma.json": ('[\n{"id": 1,\n"a": 2 "b": 3}]', "line 3: this is not valid JSON"),
    "cut.json": ('[{"id": 1}\n', "ends too soon"),
    "number.jsonl": ('{"id": ' + "9" * 5000 + "}", "number is too long"),
    "no fields.json": ("[\n3]", "line 2: this entry has no named fields"),
    "comma.csv": ('id,prompt\n1,"a\nb"\n2,Hello, world\n', "line 4: this row has more cells"),
    "open quote.csv": ('id,prompt\n1,"a\n2,b\n', "line 2: a quote is not closed"),
    "slip.csv": ("Title\nid,promt\n1,a\n", "line 2: there is no `prompt` column. Rename `promt`"),
    "joined.csv": ("id,prompt\n1,a\nid,prompt,notes\n2,b,c\n", "line 3: this row has more cells"),
    "wide.csv": ("prompt" + ",x" * 1000, "the limit is 1,000 columns"),
    "column twice.csv": ("prompt,Prompt\na,b\n", "two columns both give `prompt`"),
    "old.xlsx": (b"\xd0\xcf\x11\xe0", "cannot be read, or has a password"),
    "cut.xlsx": (b"PK\x03\x04 and no more", "not a readable .xlsx"),
    "binary.csv": (bytes(range(256)) * 20, "is not text"),
    "pointer.csv": ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
}


def read(path, **options):
    return list(read_rows(path, columns=["id", "notes"], required=["prompt"], **options))


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_names_the_file_the_line_and_the_fix(tmp_path, name):
    content, message = FAULTS[name]
    with pytest.raises(InputError, match=message) as caught:
        read(write(tmp_path / name, content))
    assert name in str(caught.value)


@pytest.mark.parametrize("name", ["absent.csv", "."])
def test_what_is_not_a_file(tmp_path, name):
    with pytest.raises(InputError, match="Could not read"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ([["id", "promt"], [1, "b"]], "Rename `promt`"),
        ([["prompt"], ["#NAME?"]], "formula's error"),
    ],
)
def test_a_faulty_sheet_is_not_passed_over(tmp_path, second, message):
    path = save_sheets(tmp_path / "a.xlsx", One=[["prompt"], ["a"]], Two=second)
    with pytest.raises(InputError, match=f"sheet 'Two'.*{message}"):
        read(path)


@pytest.mark.parametrize("kind", FORMATS)
@given(at=st.floats(0, 1), noise=st.binary(max_size=3), dropped=st.integers(0, 3))
def test_damage_never_gives_a_traceback(tmp_path_factory, kind, at, noise, dropped):
    path = tmp_path_factory.getbasetemp() / f"whole.{kind}"
    whole = (
        path if path.exists() else save(path, [{"id": "1", "prompt": 'a, "é"'}] * 2)
    ).read_bytes()
    cut = int(at * len(whole))
    damaged = write(path.with_stem("damaged"), whole[:cut] + noise + whole[cut + dropped :])
    with suppress(InputError):
        assert all(isinstance(row.values, dict) for row in read(damaged))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"prompt": "a"}\n{"prompt": SECRET\n{"prompt": "b"}\n'),
        ("a.jsonl", '{"prompt": "a"}\n{"SECRET": 1, "SECRET": 2}\n{"prompt": "b"}\n'),
        ("a.json", '[{"prompt": "a"},\n{"prompt": ["]", SECRET]},\n{"prompt": "b"}]'),
        ("a.json", '[{"prompt": "a"},\n"SECRET",\n{"prompt": "b"}]'),
        ("a.csv", 'id,prompt\n1,"SECRET\n2,a\n3,"b"\n'),
        ("a.csv", "id,prompt\n1,SECRET,more\n2,a\n3,b\n"),
    ],
)
def test_a_bad_line_is_reported_unquoted_and_the_rest_are_kept(tmp_path, name, text):
    bad = []
    rows = read(write(tmp_path / name, text), on_bad_line=bad.append)
    assert [row.text("prompt") for row in rows] == ["a", "b"]
    assert [fault.line for fault in bad] == [2]
    assert "SECRET" not in repr(bad)


@pytest.mark.parametrize("first", ["{", "[INFO] started", '{"prompt": "cut'])
@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.log"])
def test_a_bad_first_line_costs_only_itself(tmp_path, name, first):
    path, bad = write(tmp_path / name, first + '\n{"prompt": "a"}' * 3), []
    assert (len(read(path, on_bad_line=bad.append)), len(bad)) == (3, 1)


def test_a_cut_gzip_keeps_its_rows_and_says_so(tmp_path):
    whole = gzip.compress("".join(f'{{"prompt": "{n**3}"}}\n' for n in range(5000)).encode())
    path, bad = write(tmp_path / "a.jsonl.gz", whole[: len(whole) // 2]), []
    assert 1000 < len(read(path, on_bad_line=bad.append)) < 5000
    assert "cut short" in bad[-1].problem


def test_the_size_limit_counts_what_gzip_unpacks(tmp_path):
    path = write(tmp_path / "a.csv.gz", gzip.compress(b"prompt\n" + b"x" * 3_000_000))
    with pytest.raises(InputError, match="limit of 1 MB"):
        read(path, max_bytes=1_000_000)


@pytest.mark.parametrize("kind", FORMATS)
def test_the_limit_on_entries(tmp_path, kind):
    path = save(tmp_path / f"a.{kind}", [{"prompt": str(n)} for n in range(3)])
    assert len(read(path, max_rows=3)) == 3
    with pytest.raises(InputError, match="limit of 2 entries"):
        read(path, max_rows=2)


def test_a_line_over_the_limit_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(request, "MAX_ROW_CHARS", 50)
    path, bad = write(tmp_path / "a.jsonl", f'{{"id": "{"x" * 200}"}}\n{{"id": 2}}\n'), []
    assert [row.line for row in read(path, on_bad_line=bad.append)] == [2]
    assert "over the limit" in bad[0].problem


json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-99, 99) | st.text('a"\\]},\n', max_size=30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab"), inner, max_size=3),
    max_leaves=6,
)


@given(values=st.lists(json_values, max_size=5), indent=st.sampled_from([None, 1]))
def test_json_streams_the_same_wherever_its_chunks_end(tmp_path_factory, values, indent):
    entries = [{"v": value} for value in values]
    text = json.dumps({"page": 1, "data": entries, "more": False}, indent=indent)
    path, heads = write(tmp_path_factory.getbasetemp() / "chunks.json", text), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "_CHUNK", 7)
        patch.setattr(json_rows, "_LOOKAHEAD", 5)
        rows = list(read_rows(path, list_keys=["data"], on_head=heads.append))
    assert [row.values for row in rows] == entries
    assert [head.values for head in heads] == [{"page": 1, "more": False}]
    assert all("{" in text.split("\n")[row.line - 1] for row in rows)


@pytest.mark.parametrize("kind", ["json", "jsonl", "csv"])
def test_memory_does_not_grow_with_the_file(tmp_path, kind):
    path = save(tmp_path / f"big.{kind}", [{"id": "1", "prompt": "x" * 10_000}] * 2000)
    progress = []
    tracemalloc.start()
    try:
        count = sum(1 for _ in read_rows(path, on_progress=progress.append))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 2000
    assert peak < path.stat().st_size / 2
    assert progress == sorted(progress)
    assert progress[0] < progress[-1] == 1
