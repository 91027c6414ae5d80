import json
from pathlib import Path

import pytest

from agentsandbox.errors import PermanentError
from agentsandbox.modules.builtin.files import (
    ReadFileConfig,
    WriteFileConfig,
    read_file,
    write_file,
)
from agentsandbox.modules.registry import ModuleRegistry
from agentsandbox.modules.step import Step
from agentsandbox.values import NEW


def read(folder, **config):
    return read_file(ReadFileConfig(**config), None, Step(folder=folder))


def write(folder, input_data=None, **config):
    return write_file(WriteFileConfig(**config), input_data, Step(folder=folder))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("a.csv", [{"id": "007", "text": "慢"}]),
        ("a.xlsx", [{"id": "007", "text": "慢"}]),
        ("a.jsonl", [{"id": 7, "tags": ["a"]}]),
        ("a.json", {"any": [1, None]}),
        ("new/a.md", "# 慢\n"),
    ],
)
def test_what_is_written_is_read_back(tmp_path, name, value):
    assert write(tmp_path, value, path=name) == str(tmp_path / name)
    assert read(tmp_path, path=name) == value


def test_content_wins_over_the_input_even_when_null(tmp_path):
    assert (
        json.loads(Path(write(tmp_path, "input", path="a.json", content=None)).read_text()) is None
    )


def test_bytes_are_written_as_they_are(tmp_path):
    assert Path(write(tmp_path, b"\xff\x00", path="a.bin")).read_bytes() == b"\xff\x00"


def test_a_table_has_every_key_of_every_row(tmp_path):
    path = Path(write(tmp_path, [{"a": 1}, None, {"b": 2}, 3], path="a.csv"))
    assert path.read_text() == "a,b,value\n1,,\n,,\n,2,\n,,3\n"


def test_format_encoding_and_columns_say_how_to_read(tmp_path):
    (tmp_path / "a.txt").write_bytes("Title\nID;Text\n1;慢\n".encode("gbk"))
    rows = read(tmp_path, path="a.txt", format="csv", encoding="gbk", columns=["text"])
    assert rows == [{"ID": "1", "text": "慢"}]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"path": "gone.txt"}, "no such file"),
        ({"path": "a.txt"}, r"a\.txt:2: this line is not utf-8"),
        ({"path": "a.txt", "columns": ["a"]}, "set `format`"),
        ({"path": "a.txt", "format": "json", "encoding": "cp1252"}, "not JSON"),
    ],
)
def test_a_bad_file_is_not_retried(tmp_path, config, words):
    (tmp_path / "a.txt").write_bytes(b"a\ncaf\xe9\n")
    with pytest.raises(PermanentError, match=words):
        read(tmp_path, **config)


def test_text_is_not_written_as_a_table_by_accident(tmp_path):
    with pytest.raises(PermanentError, match="format: text"):
        write(tmp_path, "a,b", path="a.csv")


def test_a_full_disk_may_be_retried(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        write(tmp_path, [{"a": 1}], path="a.csv")


def test_a_file_cannot_overwrite_keys_of_the_context():
    assert not ModuleRegistry.resolve("read_file").merge


def test_the_columns_of_dates_are_respelled_in_the_order_given(tmp_path):
    (tmp_path / "a.csv").write_text("Due,release\n02.01.2026,1.2.2026\n,x\n3/1/2026 9:05,y\n")
    rows = read(tmp_path, path="a.csv", dates=["due"], date_order="dmy")
    assert [row["due"] for row in rows] == ["2026-01-02", "", "2026-01-03T09:05:00"]
    assert rows[0]["release"] == "1.2.2026"
    with pytest.raises(PermanentError, match=r'(?s)a.csv:2: "due" .* ambiguous.*`date_order`'):
        read(tmp_path, path="a.csv", dates=["due"])
    with pytest.raises(ValueError, match="needs `dates`"):
        read(tmp_path, path="a.csv", date_order="dmy")


def test_a_column_of_dates_may_be_spelled_otherwise_among_the_columns(tmp_path):
    (tmp_path / "a.csv").write_text("DUE DATE\n02.01.2026\n")
    rows = read(tmp_path, path="a.csv", columns=["Due date"], dates=["due_date"], date_order="dmy")
    assert rows == [{"Due date": "2026-01-02"}]


def test_reading_stops_at_more_rows_than_a_result_may_hold(tmp_path, monkeypatch):
    monkeypatch.setattr("agentsandbox.modules.builtin.files.NEW", NEW._replace(containers=3))
    (tmp_path / "a.csv").write_text("a\n1\n2\n3\n4\n")
    with pytest.raises(PermanentError, match=r"(?s)a.csv:4: .* fewer than 3 rows.*--each"):
        read(tmp_path, path="a.csv")
