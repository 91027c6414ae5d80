import zipfile
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from openpyxl import Workbook, load_workbook

from agentsandbox.errors import InputError
from agentsandbox.tables import read_table, write_table


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


def save(path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (5.0, "5"),
        (0.1 + 0.2, "0.3"),
        ("007", "007"),
        (True, "true"),
        (None, ""),
        (date(2024, 1, 2), "2024-01-02"),
        (datetime(2024, 1, 2, 3, 4), "2024-01-02T03:04:00"),
        (timedelta(hours=26), "26:00:00"),
    ],
)
def test_a_cell_is_text(path, value, text):
    save(path, data=[["id", "value"], [1, value]])
    assert list(read_table(path)) == [(2, {"id": "1", "value": text})]


def test_a_number_shown_with_leading_zeros_keeps_them(path):
    book = save(path, data=[["zip"], [501]])
    book["data"]["A2"].number_format = "00000"
    book.save(path)
    assert list(read_table(path)) == [(2, {"zip": "00501"})]


def test_the_table_is_found_behind_a_cover_and_under_a_title(path):
    save(path, cover=[["Read me"]], data=[["Title"], [], [None, "ID", "Text"], [None, 1, "a"]])
    assert list(read_table(path, expect=["text"])) == [(4, {"ID": "1", "text": "a"})]
    assert read_table(path).columns == ["ID", "Text"]
    assert read_table(path, sheet="Cover").columns == ["Read me"]
    with pytest.raises(InputError, match='Did you mean "data"'):
        read_table(path, sheet="date")


def test_a_formula_gives_its_saved_result_or_is_named(path):
    save(path, data=[["n"], ["=1+1"]])
    with pytest.raises(InputError, match="cell A2 holds a formula"):
        list(read_table(path))
    computed = path.with_name("computed.xlsx")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(computed, "w") as new:
        for name in old.namelist():
            part = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            new.writestr(name, part.replace(b"<v></v>", b"<v>2</v>"))
    assert list(read_table(computed)) == [(2, {"n": "2"})]


def test_a_file_that_is_no_workbook_is_refused(path):
    path.write_text("id,text\n")
    with pytest.raises(InputError, match="not a readable workbook"):
        read_table(path)


def test_text_is_never_a_formula_and_numbers_stay_numbers(path):
    write_table(path, ["=a"], [{"=a": value} for value in ("=1+1", "#N/A", 5, 10**18)])
    cells = [(cell.value, cell.data_type) for cell in load_workbook(path).active["A"]]
    assert cells == [("=a", "s"), ("=1+1", "s"), ("#N/A", "s"), (5, "n"), (str(10**18), "s")]


def test_a_decimal_is_a_number_unless_excel_would_change_it(path):
    exact = ["1234.5", "-0.07", "9999999999999.99"]
    inexact = ["0.1234567890123456", "1000000000000000", "1E-400", "NaN"]
    write_table(path, ["amount"], [{"amount": Decimal(text)} for text in exact + inexact])
    kinds = [cell.data_type for cell in load_workbook(path).active["A"][1:]]
    assert kinds == ["n"] * len(exact) + ["s"] * len(inexact)
    assert [row["amount"] for _, row in read_table(path)] == exact + inexact


def test_characters_that_xml_forbids_come_back(path):
    text = "a\x00b\x1b[0m _x0041_ \uffff"
    write_table(path, ["text"], [{"text": text}])
    assert list(read_table(path)) == [(2, {"text": text})]


def test_text_too_long_for_a_cell_is_kept_on_another_sheet(path):
    text = "长" * 40_000 + "end"
    write_table(path, ["text"], [{"text": text}])
    book = load_workbook(path)
    assert 'row 1 of the sheet "Long cells"' in book.active["A2"].value
    assert "".join(cell.value for cell in book["Long cells"][1]) == text
