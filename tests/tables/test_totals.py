"""Rows that are not data: totals, a header's second row, and the header again."""

import pytest

from agentsandbox.errors import InputError
from agentsandbox.tables import read_table, write_table

HEAD, BODY = "name,city,amount\n", "Ann,Oslo,10.5\nBo,Rome,20\nCy,Lima,-5.25\n"
NAMES = ["Ann", "Bo", "Cy"]


@pytest.fixture
def names(tmp_path):
    def read(text):
        (path := tmp_path / "rows.csv").write_text(text, encoding="utf-8")
        return [row["name"] for _, row in read_table(path)]

    return read


@pytest.mark.parametrize(
    "text",
    [
        f"{HEAD}{BODY}Total,,25.25\n",
        f"{HEAD}{BODY}\n,GRAND TOTAL:,$25.3\n",
        f"{HEAD}{BODY}合计,-,25.25\n",
        "name;amount\nAnn;1.000,50\nBo;2,25\nCy;(1,00)\nSumme;1.001,75\n",
        f"{HEAD}Ann,Oslo,1\nBo,Oslo,2\nOslo Total,,3\nCy,Lima,4\nSubtotal,,4\nTotal,,7\n",
        f"{HEAD},,(EUR)\n{BODY}",
        f"{HEAD}-,-,€\n{BODY}Total,,25.25\n",
        f"{HEAD}Ann,Oslo,1\n{HEAD}Bo,Rome,2\nCy,Lima,4\n",
    ],
)
def test_what_is_certainly_not_data_is_left_out(names, text):
    assert names(text) == NAMES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{HEAD}{BODY}Total,Paris,25.25\n", [*NAMES, "Total"]),
        (f"{HEAD}{BODY}Total,,7\nDi,Bonn,1\n", [*NAMES, "Total", "Di"]),
        ("name,amount\nAnn,1\nBo,2\nTotal,9\n", ["Ann", "Bo", "Total"]),
        ("name,amount\nAnn,1\nBo,2\nTotal,3\nDi,4\n", ["Ann", "Bo", "Total", "Di"]),
        ("id,name\n1,Ann\n2,Bo\n3,Total\n", ["Ann", "Bo", "Total"]),
        ("name\nAnn\nTotal\nname\n", ["Ann", "Total", "name"]),
        (f"{HEAD}Total,,7\n{BODY}", ["Total", *NAMES]),
        (f"{HEAD}Di,Bonn,pending\n{BODY}", ["Di", *NAMES]),
        (f"{HEAD}Di,,N/A\n{BODY}", ["Di", *NAMES]),
        ("name,size\nAnn,M\nBo,38\nCy,40\n", NAMES),
    ],
)
def test_data_that_resembles_them_is_kept(names, text, expected):
    assert names(text) == expected


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (f"{HEAD}{BODY}Total,,99\n", 5, "totals"),
        ("name,amount\nAnn,1\nBo,2\nTotal,3\n", 4, "totals"),
        (f"{HEAD},,in thousands\n{BODY}", 2, "second row of the header"),
        ("name,amount,\n,net,gross\nAnn,1,2\nBo,3,4\n", 2, "second row of the header"),
        ("name,age,amount\n姓名,年龄,金额\nAnn,1,2\nBo,3,4\n", 2, "second row of the header"),
    ],
)
def test_a_doubtful_row_is_refused_with_its_line(names, text, line, words):
    with pytest.raises(InputError, match=words) as raised:
        names(text)
    assert raised.value.problems[0].line == line


def test_a_workbook_loses_its_totals_too(tmp_path):
    rows = [{"name": "Ann", "city": "Oslo", "n": 2}, {"name": "Total", "n": 2}]
    write_table(path := tmp_path / "rows.xlsx", ["name", "city", "n"], rows)
    assert [row["name"] for _, row in read_table(path)] == ["Ann"]
