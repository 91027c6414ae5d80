"""What stands for an object where its class is missing."""

from enum import Enum

import pytest

from agentsandbox.values import carrying, decode, encode, same, snapshot
from agentsandbox.values.carrying import carried
from tests.values.samples import EVERY_KIND, Box, Mood, Point, nest


@pytest.mark.parametrize("value", EVERY_KIND, ids=range(len(EVERY_KIND)))
def test_it_passes_through_a_process_without_the_class(value, monkeypatch):
    sent = encode(carried(value))
    with monkeypatch.context() as patched:
        patched.setattr(carrying, "may_be_loaded", lambda *_: False)
        kept = snapshot(decode(sent))
        assert same(kept, decode(sent))
        passed_on = encode(kept)
    assert same(decode(passed_on), value)


def test_its_stored_form_stays_as_it_is():
    exact = encode(Point(1, Mood.GLAD))
    assert encode(carried(Point(1, Mood.GLAD))).endswith(
        b"\x93" + exact + encode((1, carried(Mood.GLAD))) + encode(["x", "y"])
    )
    assert encode(carried(Mood.GLAD)) == (
        b"\xc7\x2b\x2f\x93\xc7\x21\x28\x93\xb4tests.values.samples\xa4Mood\x91\xa4GLAD\xa4glad\xc3"
    )


def test_deep_nesting_with_odd_keys_takes_no_exponential_time():
    value = nest(40, lambda inner: Box({1: inner}))
    assert same(decode(encode(snapshot(carried(value)))), value)


class Shade(Enum):
    DARK = "dark"


def test_keys_that_differ_only_by_their_class_stay_apart_also_inside_tuples(monkeypatch):
    value = {(Shade.DARK,): 1, ("dark",): 2, (1, 2): 3}
    with monkeypatch.context() as patched:
        patched.setattr(carrying, "may_be_loaded", lambda *_: False)
        passed_on = encode(snapshot(decode(encode(carried(value)))))
    assert decode(passed_on) == value


def test_a_value_with_no_class_of_the_users_is_stored_as_it_always_was():
    value = {"rows": [{"a": 1}], "pair": (1, {2}), 3: b""}
    assert encode(carried(value)) == encode(value)
