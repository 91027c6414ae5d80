"""Stored runs must open for ever. Add rows to these tables; never change one."""

from collections import Counter, OrderedDict, defaultdict, deque
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path, PurePosixPath, PureWindowsPath
from uuid import UUID

import pytest
from pydantic import HttpUrl

from agentsandbox.values import carrying, decode, encode, patch, to_json
from tests.values.samples import PARIS, Access, Level, Money, Mood, Pair, Point, Tags, Tally, Ticket

PINNED = [
    ([1, "a", None, True, -0.0, b"b", {"k": []}], "9701a161c0c3cb8000000000000000c4016281a16b90"),
    (-(2**64), "c70901ff0000000000000000"),
    ("\ud800", "c70302eda080"),
    ({1: 2}, "c70303920102"),
    ((1,), "d50a9101"),
    ({2, 1}, "c7070bdd000000020102"),
    (frozenset({1}), "c7060cdd0000000101"),
    (Counter(a=1), "d60d81a16101"),
    (OrderedDict(a=1), "d60e81a16101"),
    (defaultdict(list, a=[]), "c70a0f9281a16190a46c697374"),
    (deque([1], 2), "d61092910102"),
    (date(2024, 2, 29), "c7061493cd07e8021d"),
    (time(1, 2, 3, 4, UTC), "c70a159601020304d518910000"),
    (
        datetime(2024, 10, 27, 2, 30, tzinfo=PARIS, fold=1),
        "c71b1699cd07e80a1b021e0000c70d19ac4575726f70652f506172697301",
    ),
    (timedelta(1, 2, 3), "d61793010203"),
    (timezone(timedelta(hours=1), "A"), "d71892ced693a400a141"),
    (Ticket(title="", due="2024-01-01T00:00+08:00").due.tzinfo, "c7031acd7080"),
    (Decimal("1.10"), "c7051ea4312e3130"),
    (UUID(int=1), "c7121fc41000000000000000000000000000000001"),
    (Path("a"), "d520a161"),
    (PurePosixPath("a/b"), "d621a3612f62"),
    (PureWindowsPath("a/b"), "d622a3615c62"),
    (Mood.GLAD, "c7212893b474657374732e76616c7565732e73616d706c6573a44d6f6f6491a4474c4144"),
    (Access.READ, "c7202893b474657374732e76616c7565732e73616d706c6573a641636365737392c001"),
    (Point(1, 2), "c7232993b474657374732e76616c7565732e73616d706c6573a5506f696e7482a17801a17902"),
    (
        Pair(1, 2),
        "c7292a93b474657374732e76616c7565732e73616d706c6573a45061697282a46c65667401a5726967687402",
    ),
    (
        Tags(["a"]),
        "c72d2b93b474657374732e76616c7565732e73616d706c6573a4546167739481a4726f6f7491a161"
        "91a4726f6f74c0c0",
    ),
    (Tally(1), "c71d2c93b474657374732e76616c7565732e73616d706c6573a554616c6c7901"),
    (Money(1), "c71d2d93b474657374732e76616c7565732e73616d706c6573a54d6f6e657901"),
    (
        HttpUrl("http://a.example/"),
        "c72d2e93b1707964616e7469632e6e6574776f726b73a74874747055726cb1687474703a2f2f612e"
        "6578616d706c652f",
    ),
]


@pytest.mark.parametrize(("value", "stored"), PINNED, ids=[type(v).__name__ for v, _ in PINNED])
def test_the_bytes_of_each_kind_never_change(value, stored):
    assert encode(value).hex() == stored
    assert repr(decode(bytes.fromhex(stored))) == repr(value)


CARRIED = [
    (
        Mood.GLAD,
        "glad",
        "c72b2f93c7212893b474657374732e76616c7565732e73616d706c6573a44d6f6f6491a4474c4144a467"
        "6c6164c3",
    ),
    (
        Level.LOW,
        1,
        "c7272f93c7212893b474657374732e76616c7565732e73616d706c6573a54c6576656c91a34c4f5701c3",
    ),
    (
        Point(1, 2),
        [1, 2],
        "c7322f93c7232993b474657374732e76616c7565732e73616d706c6573a5506f696e7482a17801a17902"
        "c7030a92010292a178a179",
    ),
    (
        Pair(Mood.GLAD),
        {"left": "glad", "right": None},
        "c78c2f93c74c2a93b474657374732e76616c7565732e73616d706c6573a45061697282a46c656674c721"
        "2893b474657374732e76616c7565732e73616d706c6573a44d6f6f6491a4474c4144a57269676874c082"
        "a46c656674c72b2f93c7212893b474657374732e76616c7565732e73616d706c6573a44d6f6f6491a447"
        "4c4144a4676c6164c3a57269676874c0c3",
    ),
    (
        Tags(["a"]),
        ["a"],
        "c7352f93c72d2b93b474657374732e76616c7565732e73616d706c6573a4546167739481a4726f6f7491"
        "a16191a4726f6f74c0c091a161c3",
    ),
    (Money(1), 1, "c7232f93c71d2d93b474657374732e76616c7565732e73616d706c6573a54d6f6e65790101c2"),
]


@pytest.mark.parametrize(("value", "data", "stored"), CARRIED, ids=range(len(CARRIED)))
def test_a_carried_object_opens_with_its_class_and_without(value, data, stored, monkeypatch):
    assert encode(carrying.carried(value)).hex() == stored
    assert repr(decode(bytes.fromhex(stored))) == repr(value)
    monkeypatch.setattr(carrying, "may_be_loaded", lambda *_: False)
    kept = decode(bytes.fromhex(stored))
    assert (to_json(kept), encode(kept).hex()) == (data, stored)


def test_the_wrapper_of_a_deep_value_still_opens():
    assert decode(bytes.fromhex("91d5049101")) == [[1]]


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        (1, [], 1),
        (1, [0, 2], 2),
        ({"a": 1, "b": 2}, [1, ["c"], [[0, 3]], ["a"], ["c", "b"]], {"c": 3, "b": 2}),
        ([1, 2, 3], [2, [0, 1, []], [0, [0, 9]], [2, 2, [4]]], [9, 3, 4]),
        (Pair(1, 2), [3, [1, ["left"], [[0, 5]], [], None]], Pair(5, 2)),
        ("ab", [4, "c"], "abc"),
    ],
)
def test_the_shapes_of_patches_never_change(old, change, new):
    assert repr(patch(old, change)) == repr(new)
