"""Numbers, dates and pasted text, as people write them."""

from datetime import date, datetime
from decimal import Decimal

import pytest

from agentsandbox.definition import parse_document
from agentsandbox.definition.conversion import convert
from agentsandbox.definition.forms import Mistake
from agentsandbox.definition.input_types import parse_type
from agentsandbox.errors import InputError

DAYS = "2024/1/31|2024年1月31日|31.01.2024|1/31/2024|31-Jan-2024|January 31st, 2024"


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        *(("float", it, 1234.5) for it in ("1234,5", "1.234,5", "1,234.5", "1\u00a0234,50")),
        ("float", "−１２.５", -12.5),
        ("float", "0,250", 0.25),
        ("float", "1.234", 1.234),
        ("int", "1,234,567", 1234567),
        ("int", "1'200", 1200),
        ("decimal", "19,90", Decimal("19.90")),
        *(("date", it, date(2024, 1, 31)) for it in DAYS.split("|")),
        ("date", "02/02/2024", date(2024, 2, 2)),
        ("datetime", "2024/1/31 9:05", datetime(2024, 1, 31, 9, 5)),
    ],
)
def test_a_spelling_with_one_meaning_is_read(kind, text, value):
    assert repr(convert(parse_type(kind), text, text=True)) == repr(value)


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("float", "1,234", "ambiguous"),
        ("int", "1.200", "ambiguous"),
        ("int", "12,5", "not a whole number"),
        ("float", "1,2,3", "not a number"),
        ("float", "10²", "not a number"),
        ("date", "03.02.2024", "ambiguous"),
        ("date", "31/01/24", "ambiguous"),
        ("date", "31/02/2024", "not a date"),
        ("date", "45322", "count of days"),
        ("datetime", "1/31/2024 9:05 PM", "not a date"),
    ],
)
def test_any_other_is_refused_with_the_cause(kind, text, cause):
    with pytest.raises(Mistake) as raised:
        convert(parse_type(kind), text, text=True)
    assert cause in raised.value.cause


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"),
    [
        ("a.yaml", "```yaml\na: 1\n```\n", 1, "code fence"),
        ("a.json", '```json\n{"a": 1}\n```\n', 1, "code fence"),
        ("a.yaml", "a:\u00a01\nb: 2\n", 1, "no-break space"),
        ("a.yaml", "a: 1\nb:\u00a02\nc: 3\n", 2, "no-break space"),
    ],
)
def test_what_pasting_leaves_behind_is_named(name, text, line, cause):
    with pytest.raises(InputError, match=cause) as raised:
        parse_document(text, name)
    assert raised.value.problems[0].line == line
