"""The difference between two values, so that the journal holds a change and not the whole.

A patch is a plain list in one of these shapes, which are a stored format:

    []                                          nothing changed
    [REPLACE, value]
    [DICT, keys, patches, deleted, order]       order is None unless keys moved
    [LIST, edit, ...]                           in turn: [index, patch] or [start, stop, items]
    [OBJECT, patch]                             a patch to the parts of a dataclass or a model
    [TEXT, end]                                 what is added at the end of a text

A text is patched only at its end. A secret in it is stored by name, and may come back with another
length, so a position would not do.
"""

from collections.abc import Callable
from typing import Any, Final, TypeAlias

from agentsandbox.errors import DataError
from agentsandbox.values.codec import decode, encode
from agentsandbox.values.equality import common_prefix, same
from agentsandbox.values.registry import kind_of

Patch: TypeAlias = list[Any]
MayCut: TypeAlias = Callable[[str, int], bool]
"""Whether a text may be stored in two pieces, which meet at this position."""

REPLACE: Final = 0
DICT: Final = 1
LIST: Final = 2
OBJECT: Final = 3
TEXT: Final = 4

LONG_TEXT: Final = 256
"""A shorter text is replaced whole."""

# A patch nests twice as deep as its value, so below this many levels values are replaced whole.
_MAX_DESCENT = 32
# Each try at lining up a sliding window may compare the whole list.
_WINDOW_TRIES = 8
_SIMPLE_KEYS = frozenset({str, int})


def diff(old: Any, new: Any, may_cut: MayCut = lambda text, at: False) -> Patch:
    """The patch that turns `old` into `new`; empty if they are `same`. It shares parts of `new`."""
    return _diff(old, new, _MAX_DESCENT, may_cut)


def patch(old: Any, change: Patch) -> Any:
    """The value after a change. `old` is left as it is, and shares what the change spares."""
    if not change:
        return old
    shape = change[0]
    if shape == REPLACE:
        return change[1]
    if shape == DICT and type(old) is dict:
        return _patch_dict(old, *change[1:])
    if shape == LIST and type(old) is list:
        return _patch_list(old, change[1:])
    if shape == TEXT and type(old) is str:
        return old + change[1]
    if shape == OBJECT and (kind := kind_of(type(old))) and not kind.pack:
        return kind.join(type(old), patch(kind.split(old), change[1]))
    raise DataError(f"A change does not fit the {type(old).__qualname__} that it is applied to.")


def touched(old: Any, change: Patch) -> list[tuple[Any, ...]]:
    """The paths of the keys that a change sets or deletes, through plain dicts only.

    It is `[()]` when the value changes as a whole. Keys that merely move are not listed.
    """
    if not change:
        return []
    if change[0] != DICT or type(old) is not dict:
        return [()]
    _, keys, patches, deleted, _ = change
    return [
        (key, *path)
        for key, inner in zip(keys, patches, strict=True)
        for path in touched(old.get(key), inner)
    ] + [(key,) for key in deleted]


def by_paths(old: Any, change: Patch) -> Patch:
    """The same change, with the whole new value at each path that it has `touched`."""
    if not change or change[0] != DICT or type(old) is not dict:
        return change and [REPLACE, patch(old, change)]
    _, keys, patches, deleted, order = change
    whole = [by_paths(old.get(key), inner) for key, inner in zip(keys, patches, strict=True)]
    return [DICT, keys, whole, deleted, order]


def _diff(old: Any, new: Any, room: int, may_cut: MayCut) -> Patch:
    if old is new:
        return []
    cls = type(old)
    if cls is type(new) and room:
        if cls is list:
            return _diff_lists(old, new, room - 1, may_cut)
        if cls is dict:
            if _keys_line_up(old, new):
                return _diff_dicts(old, new, room - 1, may_cut)
        elif cls is str:
            if LONG_TEXT <= len(old) < len(new) and new.startswith(old) and may_cut(new, len(old)):
                return [TEXT, new[len(old) :]]
        elif (kind := kind_of(cls)) and kind.reached_by:
            inner = _diff(kind.split(old), kind.split(new), room - 1, may_cut)
            return [OBJECT, inner] if inner else []
    return [] if same(old, new) else [REPLACE, new]


def _keys_line_up(old: dict[Any, Any], new: dict[Any, Any]) -> bool:
    """Whether a stored key finds its entry and no other: NaN finds none, and `True` finds `1`."""
    if _SIMPLE_KEYS.issuperset(map(type, old)) and _SIMPLE_KEYS.issuperset(map(type, new)):
        return True
    stored = {key: key for key in decode(encode([*old, *new]))}
    return all(key in stored and same(key, stored[key]) for key in (*old, *new))


def _diff_dicts(old: dict[Any, Any], new: dict[Any, Any], room: int, may_cut: MayCut) -> Patch:
    keys, patches, added = [], [], []
    for key, item in new.items():
        if key not in old:
            added.append(key)
            inner = [REPLACE, item]
        elif old[key] is item or not (inner := _diff(old[key], item, room, may_cut)):
            continue
        keys.append(key)
        patches.append(inner)
    kept, deleted = list(old), []
    if len(old) + len(added) != len(new):
        kept, deleted = [key for key in old if key in new], [key for key in old if key not in new]
    order = None if kept + added == list(new) else list(new)
    return [DICT, keys, patches, deleted, order] if keys or deleted or order else []


def _patch_dict(
    old: dict[Any, Any],
    keys: list[Any],
    patches: list[Patch],
    deleted: list[Any],
    order: list[Any] | None,
) -> dict[Any, Any]:
    # A parallel step may have added or removed other keys of `old`, so none is taken for granted.
    new = old.copy()
    for key in deleted:
        new.pop(key, None)
    for key, inner in zip(keys, patches, strict=True):
        new[key] = patch(old.get(key), inner)
    return new if order is None else {key: new[key] for key in order if key in new} | new


def _diff_lists(old: list[Any], new: list[Any], room: int, may_cut: MayCut) -> Patch:
    head = common_prefix(old, new)
    if head == len(old) or head == len(new):
        return [] if len(old) == len(new) else [LIST, [head, len(old), new[head:]]]
    old, new = old[head:], new[head:]
    tail = common_prefix(old[::-1], new[::-1])
    if kept := _window_overlap(old, new, more_than=tail):
        dropped = [head, head + len(old) - kept, []]
        return [LIST, dropped, [head + kept, head + kept, new[kept:]]]
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    edits: list[list[Any]] = [
        [index, inner]
        for index, (before, after) in enumerate(zip(old, new, strict=False), head)
        if (inner := _diff(before, after, room, may_cut))
    ]
    paired = min(len(old), len(new))
    if len(edits) > max(1, paired // 2) and all(inner[0] == REPLACE for _, inner in edits):
        return [LIST, [head, head + len(old), new]]
    if len(old) != len(new):
        edits.append([head + paired, head + len(old), new[paired:]])
    return [LIST, *edits]


def _window_overlap(old: list[Any], new: list[Any], more_than: int) -> int:
    """How many items end `old` and begin `new`, if they are at least half of `new`; else 0."""
    last_start = len(old) - max(more_than + 1, len(new) // 2)
    start = max(0, len(old) - len(new) - 1)
    for _ in range(_WINDOW_TRIES):
        try:
            start = old.index(new[0], start + 1, last_start + 1)
        except Exception:
            # Not found, or a user's `==` gives no plain answer, as with arrays.
            break
        if common_prefix(old[start:], new) == len(old) - start:
            return len(old) - start
    return 0


def _patch_list(old: list[Any], edits: list[list[Any]]) -> list[Any]:
    new = old.copy()
    for edit in edits:
        if len(edit) == 2:
            index, inner = edit
            new[index] = patch(new[index], inner)
        else:
            start, stop, items = edit
            new[start:stop] = items
    return new
