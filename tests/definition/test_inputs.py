from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from agentsandbox.definition import check_input, load
from agentsandbox.errors import InputError


def spec(inputs=None, **context):
    nodes = [{"id": "a", "type": "x"}]
    return load({"inputs": inputs, "context": context, "modules": nodes}).spec


@pytest.mark.parametrize(
    ("kind", "cell", "value"),
    [
        ("str", "007", "007"),
        ("str", "", ""),
        ("str", 12345678, "12345678"),
        ("int", " 007 ", 7),
        ("int", "12345678901234567890123", 12345678901234567890123),
        ("int", 3.0, 3),
        ("float", "1e3", 1000.0),
        ("bool", "YES", True),
        ("bool", "False", False),
        ("decimal", "1.10", Decimal("1.10")),
        ("date", "2024-02-29", date(2024, 2, 29)),
        ("date", datetime(2024, 2, 29), date(2024, 2, 29)),
        ("datetime", "2024-01-02T03:04Z", datetime(2024, 1, 2, 3, 4, tzinfo=UTC)),
        ("list[str]", "[007, no, 1.10]", ["007", "no", "1.10"]),
        ("list", '[1, "a"]', [1, "a"]),
        ("dict[str, float]", "{01: 1}", {"01": 1.0}),
        ("int?", "", None),
        ("int | None", "5", 5),
        ("any", "5", "5"),
    ],
)
def test_a_cell_is_parsed_by_its_type(kind, cell, value):
    declared = spec({"k": kind})
    checked = check_input(declared, {"k": cell}, text=True, extra=True)
    assert repr(checked) == repr({"k": value})
    assert check_input(declared, checked) == checked


@pytest.mark.parametrize(
    ("kind", "cell", "words"),
    [
        ("int", "1,234", "ambiguous"),
        ("int", "1.000", "ambiguous"),
        ("int", "1_000", "not a whole number"),
        ("int", "", "is empty"),
        ("float", "1,500", "ambiguous"),
        ("float", "nan", "not a number"),
        ("date", "01/02/2024", "ambiguous"),
        ("date", "2023-02-29", "not a date"),
        ("date", "2024-01-02 10:00", "time of day"),
        ("bool", "maybe", "neither true nor false"),
        ("list", "a, b", "not a list"),
        ("list[int]", "[1, x]", '"x" as item 2'),
        ({"type": "str", "choices": ["low", "high"]}, "hihg", 'Did you mean "high"'),
    ],
)
def test_a_doubtful_cell_is_refused(kind, cell, words):
    with pytest.raises(InputError, match=words):
        check_input(spec({"k": kind}), {"k": cell}, text=True)


@pytest.mark.parametrize(("kind", "value"), [(int, "5"), (int, True), (str, 5), (bool, "true")])
def test_values_that_are_not_cells_are_not_parsed(kind, value):
    with pytest.raises(InputError, match='input "k"'):
        check_input(spec({"k": kind}), {"k": value})


def test_python_types_are_stored_as_text():
    inputs = {"a": list[str], "b": int | None, "c": {"type": dict[str, Decimal]}, "d": Path}
    data = load({"inputs": inputs, "modules": [{"id": "a", "type": "x"}]}).data
    assert list(data["inputs"].values()) == [
        "list[str]",
        "int?",
        {"type": "dict[str, decimal]"},
        "path",
    ]


def test_every_wrong_key_is_listed():
    with pytest.raises(InputError) as caught:
        check_input(spec({"text": str, "count": int}), {"txet": "a", "count": "x"})
    missing, ill_typed, unknown = map(str, caught.value.problems)
    assert '"text" (str) is missing' in missing and '"count"' in ill_typed
    assert 'Did you mean "text"?' in unknown


def test_absent_inputs_get_a_private_default_unless_the_context_covers_them():
    declared = spec({"tags": {"type": "list", "default": []}, "note": "str?", "size": int}, size=1)
    check_input(declared, {})["tags"].append("edited")
    assert check_input(declared, {"size": ""}, text=True) == {"tags": [], "note": None}


def test_an_explicit_null_beats_the_default_of_an_optional_type():
    assert check_input(spec({"k": {"type": "int?", "default": 1}}), {"k": None}) == {"k": None}


def test_a_column_overrides_the_context_only_if_inputs_lists_it():
    declared, row = spec({"size": int}, size=1, limit=1), {"size": "2", "limit": "2", "other": "2"}
    assert check_input(declared, row, text=True, extra=True) == {"size": 2, "other": "2"}
    assert check_input(spec(limit=1), row, extra=True) == {"size": "2", "other": "2"}
    assert check_input(declared, {"limit": 2}) == {"limit": 2}


def test_any_key_is_taken_unless_inputs_is_declared():
    assert check_input(spec(), {"k": 1}) == {"k": 1}
    with pytest.raises(InputError, match="takes none"):
        check_input(spec({}), {"k": 1})


def test_a_path_starts_at_the_working_directory():
    assert check_input(spec({"k": "path"}), {"k": "a.txt"}) == {"k": Path.cwd() / "a.txt"}
