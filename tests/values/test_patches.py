from collections import deque

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsandbox.errors import DataError
from agentsandbox.values import decode, diff, encode, patch, same, snapshot, touched
from agentsandbox.values.patches import by_paths
from tests.values.samples import NAN, Box, Ticket, keys, quick, values

CHAT = [{"role": "user", "text": f"message {number}"} for number in range(1000)]
NEW = {"role": "user", "text": "new"}

# Few distinct leaves, so that two draws have much in common.
alike = st.recursive(
    st.sampled_from([0, 1, True, NAN]),
    lambda inner: st.one_of(
        st.lists(inner, max_size=5), st.dictionaries(keys, inner, max_size=4), st.builds(Box, inner)
    ),
    max_leaves=8,
)
lists = st.lists(st.sampled_from([0, 1, 2, True, [0], [0, 1]]), max_size=12)


def check(old, new):
    before = repr(old)
    change = diff(old, new, lambda text, at: True)
    assert (change == []) == same(old, new)
    assert repr(patch(old, change)) == repr(new)
    assert repr(patch(decode(encode(old)), decode(encode(change)))) == repr(new)
    assert repr(patch(old, whole := by_paths(old, change))) == repr(new)
    assert len(touched(old, whole)) == len(touched(old, change))
    assert repr(old) == before
    return change


@quick
@given(values, values)
def test_a_patch_turns_any_value_into_any_other(old, new):
    check(old, new)
    assert diff(old, decode(encode(old))) == []


@quick
@given(st.dictionaries(keys, alike, max_size=4), st.dictionaries(keys, alike, max_size=4))
def test_dicts_are_patched_exactly_and_no_touched_path_holds_another(old, new):
    paths = touched(old, check(old, new))
    assert all(sum(other[: len(path)] == path for other in paths) == 1 for path in paths)


@quick
@given(lists, lists, lists, lists, lists)
def test_lists_with_parts_in_common_are_patched_exactly(head, dropped, kept, added, tail):
    check(head + dropped + kept, head + kept + added)
    check(head + dropped + tail, head + added + tail)


@pytest.mark.parametrize(
    "edit",
    [
        lambda chat: [*chat, NEW],
        lambda chat: [NEW, *chat],
        lambda chat: chat[:-1],
        lambda chat: chat[100:],
        lambda chat: [*chat[2:], NEW, NEW],
        lambda chat: [chat[0], *chat[3:], NEW],
        lambda chat: [*chat[:500], NEW, *chat[500:]],
        lambda chat: [NEW, *chat[1:], NEW],
        lambda chat: [*chat[:-1], {**chat[-1], "done": True}, NEW],
    ],
)
@pytest.mark.parametrize(
    "wrap",
    [
        list,
        tuple,
        deque,
        Box,
        lambda chat: {"a": [{"b": chat}]},
        lambda chat: Ticket(title="t", body=chat),
    ],
)
def test_a_small_edit_to_a_long_list_costs_little(edit, wrap):
    assert len(encode(check(wrap(CHAT), snapshot(wrap(edit(CHAT)))))) < 150


@pytest.mark.parametrize("wrap", [str, Box, lambda text: [*CHAT, {"text": text}]])
@pytest.mark.parametrize("end", ["more", "日本", "\udc00"])
def test_a_long_text_that_grows_costs_what_is_added(wrap, end):
    text = "word " * 1000 + "\ud83d"
    assert len(encode(check(wrap(text), wrap(text + end)))) < 60
    for other in (end + text, text[:-1], text[:-1] + end, text):
        check(wrap(text), wrap(other))


def test_a_patched_value_shares_what_was_not_touched():
    old = {"kept": [1], "grown": [{"a": 1}]}
    new = patch(old, diff(old, {"kept": [1], "grown": [{"a": 1}, 2]}))
    assert new["kept"] is old["kept"]
    assert new["grown"][0] is old["grown"][0]


@pytest.mark.parametrize(
    ("old", "new", "paths"),
    [
        ({"a": 1}, {"a": 1}, []),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, []),
        (1, 2, [()]),
        ([1], [1, 2], [()]),
        ({"a": 1}, [1], [()]),
        ({"a": {"x": 1, "y": 1}, "b": 1}, {"a": {"x": 2, "y": 1}}, [("a", "x"), ("b",)]),
        ({}, {"a": {"x": 1}}, [("a",)]),
        ({"a": [{"x": 1}]}, {"a": [{"x": 2}]}, [("a",)]),
        ({"a": Box({"x": 1})}, {"a": Box({"x": 2})}, [("a",)]),
        ({(1, 2): 1, 3: 1}, {(1, 2): 2, 3: 1}, [((1, 2),)]),
    ],
)
def test_touched_lists_the_keys_that_change(old, new, paths):
    assert touched(old, diff(old, new)) == paths


def test_changes_to_different_keys_apply_one_after_the_other():
    old = {"a": 1, "b": 1, "c": 1}
    first, second = diff(old, {"a": 1, "b": 1, "x": 1}), diff(old, {"c": 1, "b": 2, "a": 1})
    assert patch(patch(old, first), second) == {"a": 1, "b": 2, "x": 1}


def test_a_patch_for_another_shape_is_a_data_error():
    with pytest.raises(DataError, match="does not fit"):
        patch("text", diff([1], [1, 2]))
