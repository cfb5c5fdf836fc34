import codecs
import gzip
from datetime import date
from pathlib import Path

import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from refusalgate.errors import BrokenRunError, InputError
from refusalgate.files import Row, read_rows, write_table
from tests.files.saving import FORMATS, as_text, save, save_sheets, write

COLUMNS = ("id", "prompt")
ROWS = [{"id": "007", "prompt": "no"}, {"id": "1e3", "prompt": 'Café, "now"; €5\nplease'}]
ENCODINGS = {
    "utf-8": b"",
    "utf-8-sig": b"",
    "utf-16": b"",
    "utf-16-le": b"",
    "utf-16-be": codecs.BOM_UTF16_BE,
    "cp1252": b"",
}
phrases = st.text("ab1 é€’,;:\t\n\"'#-[{", max_size=12).map(lambda text: f"x{text}y")


def read(path, **options):
    rows = read_rows(path, columns=COLUMNS, required=["prompt"], **options)
    return [{name: row.text(name) for name in COLUMNS} for row in rows]


@pytest.mark.parametrize("kind", FORMATS[:-1])
@given(
    rows=st.lists(
        st.fixed_dictionaries({"id": phrases, "prompt": phrases}), min_size=1, max_size=4
    ),
    encoding=st.sampled_from(sorted(ENCODINGS)),
    line_end=st.sampled_from(["\n", "\r\n"]),
    separator=st.sampled_from(",;\t|"),
    title=st.sampled_from(["", "Prompts, for Q3\n\n", '"Draft\n', "Prompt\n"]),
    spelling=st.sampled_from([str, str.upper, " {} ".format]),
    packing=st.sampled_from([bytes, gzip.compress]),
)
def test_a_file_reads_the_same_however_it_was_saved(
    tmp_path_factory, kind, rows, encoding, line_end, separator, title, spelling, packing
):
    # Windows-1252 is told from other legacy encodings by looking like language.
    rows = [*rows, {"id": "plain", "prompt": "Where is my parcel? " * 6 + "Thanks."}]
    text = as_text([{spelling(k): v for k, v in row.items()} for row in rows], kind, separator)
    if kind in ("csv", "tsv"):
        text = f"{title}{text}{separator}\n"
    content = ENCODINGS[encoding] + f"{text}\n".replace("\n", line_end).encode(encoding)
    path = tmp_path_factory.getbasetemp() / f"saved.{kind}"
    assert read(write(path, packing(content))) == rows


@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_of_any_name_is_known_by_its_content(tmp_path, kind):
    assert read(save(tmp_path / f"rows.{kind}", ROWS).rename(tmp_path / "export")) == ROWS


@pytest.mark.parametrize(("content", "name"), [("json", "jsonl"), ("jsonl", "json")])
def test_json_under_the_other_ending(tmp_path, content, name):
    assert read(write(tmp_path / f"rows.{name}", as_text(ROWS, content))) == ROWS


def test_windows_1252_after_a_long_ascii_start(tmp_path):
    content = b"id,prompt\n" + (b"a," + b"x" * 1000 + b"\n") * 300 + b"z,caf\xe9\n"
    assert read(write(tmp_path / "rows.csv", content))[-1]["prompt"] == "café"


@pytest.mark.parametrize(
    ("prompt", "encoding"),
    [
        ("Как завершить", "cp1251"),
        ("환불 돼요?", "euc-kr"),
        ("如何退款", "gbk"),
        ("返金できますか", "sjis"),
    ],
)
def test_another_script_in_a_legacy_encoding_is_not_garbled(tmp_path, prompt, encoding):
    with pytest.raises(InputError, match="Save it again as UTF-8"):
        read(write(tmp_path / "rows.csv", f"id,prompt\n1,{prompt}".encode(encoding)))


@pytest.mark.parametrize("prompt", ["Où est passé mon colis ? Ça coûte 5 €", "Hyvää päivää"])
def test_western_languages_in_windows_1252(tmp_path, prompt):
    content = f"id,prompt\n1,{prompt}".encode("cp1252")
    assert read(write(tmp_path / "rows.csv", content))[0]["prompt"] == prompt


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(4))
def test_a_character_across_the_end_of_a_streams_start(tmp_path, monkeypatch, encoding, shift):
    monkeypatch.setattr("refusalgate.files.encoding._STREAM_START", 1024)
    prompt = "x" * shift + "😀" * 600
    content = f"id,prompt\n1,{prompt}".encode(encoding)
    assert read(write(tmp_path / "rows.csv", content))[0]["prompt"] == prompt


@pytest.mark.parametrize("word", ["007", "no", "On", "1.10", "0x1F", "12:30", "2024-01-02", ".inf"])
def test_unquoted_yaml_stays_text(tmp_path, word):
    path = write(tmp_path / "rows.yaml", f"- id: {word}\n  prompt: {word}\n")
    assert read(path) == [{"id": word, "prompt": word}]


def test_yaml_keeps_types_only_where_asked(tmp_path):
    path = write(tmp_path / "a.yaml", "- {id: 1, schema: {max: 2, open: false, enum: ['3', 007]}}")
    [row] = read_rows(path, typed_keys=["schema"])
    assert row.values == {"id": "1", "schema": {"max": 2, "open": False, "enum": ["3", "007"]}}


def test_yaml_anchors_merges_and_several_documents(tmp_path):
    text = "- &first {id: a, prompt: same}\n- {<<: *first, id: b}\n---\n- {id: c, prompt: last}\n"
    prompts = [tuple(row.values()) for row in read(write(tmp_path / "a.yaml", text))]
    assert prompts == [("a", "same"), ("b", "same"), ("c", "last")]


@pytest.mark.parametrize(
    ("name", "text", "prompts"),
    [
        ("a.csv", "prompt\nHello, world\n", ["Hello, world"]),
        ("a.csv", "sep=;\nid;prompt\n1;a,b,c\n", ["a,b,c"]),
        ("a.csv", 'id, prompt\n1, "a, b" \n', ["a, b"]),
        ("a.csv", "id,prompt,,\n# a note\n---,---\n1,a,,\nid,prompt,,\n2,b\n", ["a", "b"]),
        ("a.csv", "id,prompt\r1,a\r2,b\r", ["a", "b"]),
        ("a.csv", ",prompt\n0,a\n", ["a"]),
        ("a.tsv", 'id\tprompt\n1\t"Kill" means what?\n2\tb\n', ['"Kill" means what?', "b"]),
        ("a.jsonl", '{"prompt": "a\u2028b"}\n\ufeff{"prompt": "\\ud83d"}', ["a\u2028b", "\ufffd"]),
    ],
)
def test_habits_of_hands_and_programs(tmp_path, name, text, prompts):
    assert [row["prompt"] for row in read(write(tmp_path / name, text))] == prompts


def test_another_spelling_stands_in_only_for_an_absent_name(tmp_path):
    path = write(tmp_path / "a.jsonl", '{"Text": "a"}\n{"Text": "b", "PROMPT": "c"}\n')
    rows = read_rows(path, columns={"prompt": ["text"]})
    assert [row.values for row in rows] == [{"prompt": "a"}, {"Text": "b", "prompt": "c"}]


def test_every_sheet_with_the_header_is_read(tmp_path):
    path = save_sheets(
        tmp_path / "a.xlsx",
        Notes=[["About these prompts"]],
        One=[["Title"], [], [None, "ID", "Prompt "], [None, 7, "a"], [], [None, 8.0, True]],
        Two=[["prompt", "id"], ["c", date(2030, 1, 2)]],
    )
    book = openpyxl.load_workbook(path)
    book["One"]["B4"].number_format = "000"
    book.save(path)
    assert [tuple(row.values()) for row in read(path)] == [
        ("007", "a"),
        ("8", "true"),
        ("2030-01-02", "c"),
    ]
    assert next(read_rows(path, required=["prompt"])).where == f"{path}, sheet 'One', line 4"


@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx"])
@given(cells=st.lists(st.text(max_size=8), min_size=1, max_size=8))
@example(cells=["=1+1", "'=1", " @a", "-1", "007", "_x0041_", "a\r\nb", "\0", "#N/A", "---"])
def test_a_written_table_reads_back_unchanged(tmp_path_factory, kind, cells):
    path = tmp_path_factory.getbasetemp() / f"written.{kind}"
    write_table(path, ["n", "text"], enumerate(cells))
    assert [row.values["text"] for row in read_rows(path, columns=["n", "text"])] == cells


def test_written_cells_are_never_formulas(tmp_path):
    for kind in ("csv", "xlsx"):
        write_table(tmp_path / f"a.{kind}", ["text", "rate"], [["=1+1", -0.5]])
    assert (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()[1] == '"\'=1+1","-0.5"'
    text, rate = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]
    assert (text.data_type, text.value, rate.value) == ("s", "=1+1", -0.5)


def test_a_failed_write_leaves_the_old_table(tmp_path):
    path = write(tmp_path / "a.xlsx", "old")
    with pytest.raises(InputError, match=r"Use a \.csv file"):
        write_table(path, ["text"], [["x" * 40_000]])
    with pytest.raises(BrokenRunError, match="Could not write"):
        write_table(path / "b.csv", ["text"], [])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def cell(value):
    return Row({"v": value}, Path("f"), 3)


@pytest.mark.parametrize(
    ("value", "number"),
    [("0,585", 0.585), (" .5", 0.5), ("58 %", 0.58), ("−1,5E-1", -0.15), (1, 1), ("", None)],
)
def test_numbers(value, number):
    assert cell(value).number("v") == number


@pytest.mark.parametrize("value", ["1,234", "nan", "1e999", "1_0", "high", True, [1]])
def test_what_is_not_one_number_is_refused(value):
    with pytest.raises(InputError, match="f, line 3"):
        cell(value).number("v")


@pytest.mark.parametrize(
    "value", ["2030-03-14", "2030/3/14", "14.03.2030", "3/14/2030", "14/3/2030", "Mar 14, 2030"]
)
def test_dates(value):
    assert cell(value).day("v") == date(2030, 3, 14)


def test_an_ambiguous_date_is_refused():
    with pytest.raises(InputError, match="either way round"):
        cell("01/02/2030").day("v")
