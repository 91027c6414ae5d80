"""The commands on files as people save them."""

import json
from pathlib import Path

import pytest

SAY = "modules: [{id: s, type: set, config: {said: '{{ text }}'}}]"


def save(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))


def results(name="out.jsonl"):
    return [json.loads(line) for line in Path(name).read_text("utf-8").splitlines()]


def test_encoding_reads_gbk_and_nothing_is_guessed(cli):
    save("say.yaml", SAY)
    save("rows.csv", "text\n很慢\n", "gbk")
    words = ("say.yaml", "--each", "rows.csv")
    assert "--encoding" in cli("run", *words).stderr
    assert cli("check", *words, "--encoding", "gbk").exit_code == 0
    assert cli("run", *words, "--encoding", "gbk", "--out", "out.jsonl").exit_code == 0
    assert results()[0]["said"] == "很慢"


def test_a_review_sheet_may_come_back_in_gbk_with_a_decimal_comma(cli):
    save(
        "ask.yaml", "modules: [{id: h, type: human, config: {ask: x, fields: {a: str, b: float}}}]"
    )
    cli("run", "ask.yaml", "--id", "r")
    [question] = json.loads(cli("inbox", "--json").stdout)
    save("sheet.csv", f"question;a;b\n{question['id']};同意;12,5\n", "gbk")
    assert cli("answer", "--from", "sheet.csv", "--encoding", "gbk").exit_code == 0
    assert json.loads(cli("resume", "r").stdout) == {"a": "同意", "b": 12.5}


def test_the_header_holds_the_columns_that_are_read_though_none_is_declared(cli):
    save("say.yaml", SAY)
    save("rows.csv", "Exported by,Ann\nID, TEXT \n1,slow\n")
    assert cli("run", "say.yaml", "--each", "rows.csv", "--out", "out.jsonl").exit_code == 0
    assert [row["said"] for row in results()] == ["slow"]


def test_a_column_keeps_its_name_beside_a_key_that_a_step_writes(cli):
    save(
        "p.yaml", "{imports: [steps.py], output: '{{ doubled }}', modules: [{id: d, type: double}]}"
    )
    save("rows.jsonl", '{"N": 2, "Doubled": "old"}')
    assert cli("run", "p.yaml", "--each", "rows.jsonl", "--out", "out.jsonl").exit_code == 0
    assert results()[0]["Doubled"] == "old"


@pytest.mark.parametrize("cells", ["12,5\n1.200", "1.200\n12,5"])
def test_a_point_is_not_taken_for_decimals_among_decimal_commas(cli, cells):
    save("p.yaml", "{inputs: {x: float}, modules: [{id: a, type: logger}]}")
    save("rows.csv", f"x\n{cells}\n")
    done = cli("run", "p.yaml", "--each", "rows.csv")
    assert done.exit_code == 2 and 'rows.csv:3: "1.200" is ambiguous' in done.stderr


def test_curly_quotes_around_a_variable_are_named(cli):
    save(".env", 'PASTED=“abc”\nMEANT="“abc”"\n')
    for name in ("PASTED", "MEANT"):
        save(f"{name}.yaml", SAY.replace("text", f"env.{name}"))
    assert "PASTED is in curly quotes" in cli("run", "PASTED.yaml").stderr
    assert json.loads(cli("run", "MEANT.yaml").stdout) == {"said": "“abc”"}


def test_an_out_that_is_refused_is_not_remembered(cli):
    save("rows.csv", rows := "n,run_status\n1,failed\n2,failed\n")
    cli("run", "double.yaml", "--each", "rows.csv", "--id", "r", "--limit", "1")
    assert cli("resume", "r", "--out", "rows.csv").exit_code == 2
    assert Path("calls").read_text().split() == ["1"]
    assert cli("resume", "r").exit_code == 0
    assert Path("rows.csv").read_text() == rows


def test_rows_that_look_like_results_are_safe_when_they_have_moved(cli):
    save("rows.csv", rows := "n,run_status\n1,failed\n")
    cli("run", "double.yaml", "--each", "rows.csv", "--id", "r", "--out", "out.csv")
    Path("rows.csv").rename("moved.csv")
    assert cli("resume", "r", "--out", "moved.csv").exit_code == 2
    assert Path("moved.csv").read_text() == rows
    assert cli("resume", "r", "--out", "out.csv").exit_code == 0


def test_a_run_that_goes_on_from_a_copy_of_its_rows_is_not_stuck_on_the_original(cli):
    save("rows.csv", rows := "n\n1\n2\n")
    save("copy.csv", rows)
    cli("run", "double.yaml", "--each", "rows.csv", "--id", "r", "--limit", "1")
    again = cli("run", "double.yaml", "--each", "copy.csv", "--id", "r", "--out", "rows.csv")
    assert again.exit_code == 2 and Path("rows.csv").read_text() == rows
    assert cli("resume", "r").exit_code == 0


DUE = """
inputs: {due: date, more: "list[datetime]?"}
modules: [{id: s, type: set, config: {month: '{{ due.month }}', later: '{{ more }}'}}]
"""


@pytest.mark.parametrize(("order", "month"), [("dmy", 1), ("mdy", 2)])
def test_the_order_of_dates_is_given_and_kept_for_the_rows_that_are_left(cli, order, month):
    save("due.yaml", DUE)
    save("rows.csv", "due;more\n2026-03-04;\n02.01.2026;[2/1/2026 9:05]\n")
    words, chosen = ("due.yaml", "--each", "rows.csv"), ("--date-order", order)
    assert "--date-order dmy or mdy" in cli("run", *words).stderr
    assert cli("check", *words, *chosen).exit_code == 0
    cli("run", *words, *chosen, "--id", "r", "--limit", "1", "--out", "out.jsonl")
    assert cli("resume", "r").exit_code == 0
    assert [(row["due"], row["month"]) for row in results()] == [
        ("2026-03-04", 3),
        ("02.01.2026", month),
    ]
    assert results()[1]["later"] == [f"2026-0{month}-0{3 - month}T09:05:00"]


def test_the_order_holds_for_what_is_set_for_every_row(cli):
    save("due.yaml", DUE)
    save("rows.csv", "n,due\n1,\n2,03.04.2026\n")
    words = ("--each", "rows.csv", "--date-order", "dmy", "--out", "out.jsonl")
    assert cli("run", "due.yaml", *words, "--set", "due=02.01.2026").exit_code == 0
    assert [row["month"] for row in results()] == [1, 4]


def test_an_order_that_no_input_would_use_is_refused(cli):
    save("due.yaml", "inputs: {due: str}\nmodules: [{id: s, type: logger}]")
    save("rows.csv", "due\n02.01.2026\n")
    done = cli("run", "due.yaml", "--each", "rows.csv", "--date-order", "dmy")
    assert done.exit_code == 2 and "no input that is a date" in done.stderr


def test_a_fork_keeps_the_order(cli):
    save("due.yaml", DUE)
    save("rows.csv", "due\n02.01.2026\n")
    cli("run", "due.yaml", "--each", "rows.csv", "--date-order", "dmy", "--id", "r")
    assert cli("fork", "r", "--from", "rows[0]/s", "--out", "out.jsonl").exit_code == 0
    assert results()[0]["month"] == 1


def test_a_run_does_not_go_on_under_another_order(cli):
    save("due.yaml", DUE)
    save("rows.csv", "due\n02.01.2026\n")
    words = ("run", "due.yaml", "--each", "rows.csv", "--id", "r", "--date-order")
    assert cli(*words, "dmy").exit_code == 0
    assert "different input" in cli(*words, "mdy").stderr


@pytest.mark.parametrize(
    ("cell", "cause"), [("1/31/2026", "in the order dmy"), ("2.1.26", "two digits")]
)
def test_a_date_that_the_order_does_not_settle_is_refused(cli, cell, cause):
    save("due.yaml", DUE)
    save("rows.csv", f"due\n{cell}\n")
    done = cli("run", "due.yaml", "--each", "rows.csv", "--date-order", "dmy")
    assert done.exit_code == 2
    assert "rows.csv:2" in done.stderr and cause in done.stderr


def test_a_review_sheet_takes_the_order_of_its_dates(cli):
    save("ask.yaml", "modules: [{id: h, type: human, config: {ask: x, fields: {a: date}}}]")
    cli("run", "ask.yaml", "--id", "r")
    [question] = json.loads(cli("inbox", "--json").stdout)
    save("sheet.csv", f"question,a\n{question['id']},02.01.2026\n")
    assert "--date-order" in cli("answer", "--from", "sheet.csv").stderr
    assert cli("answer", "--from", "sheet.csv", "--date-order", "dmy").exit_code == 0
    assert json.loads(cli("resume", "r").stdout) == {"a": "2026-01-02"}
