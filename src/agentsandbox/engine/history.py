"""The writes that one frame has made to one key, and which of them a view sees.

A history is a list in label order, followed by any parallel writes that nobody has read yet.
Those are put in place on the first read, so that committing costs the same in any order.
"""

from bisect import bisect, bisect_left, insort
from operator import attrgetter
from typing import Final

from agentsandbox.engine.views import View, ranges, sees
from agentsandbox.engine.writes import Write

History = list[Write]
Slices = list[tuple[int, int]]

UNPLACED: Final = 0
"""The depth of a parallel write that is still at the end of its history."""
_UNCOUNTED: Final = -1

LONG: Final = 16
"""The length from which a view is worth some care. Each race leaves a gap in those after it."""

_label = attrgetter("label")


def slices_seen(history: History, view: View) -> Slices:
    """The stretches of a history that a view sees."""
    if history[-1].depth == UNPLACED:
        _place(history)
    if len(view) > LONG:
        view = view[bisect(view, history[0].label) & ~1 : bisect(view, history[-1].label) + 1 & ~1]
    slices: Slices = []
    stop = 0
    for low, high in ranges(view):
        start = bisect_left(history, low, stop, key=_label)
        stop = bisect_left(history, high, start, key=_label)
        if start < stop:
            if slices and slices[-1][1] == start:
                start = slices.pop()[0]
            slices.append((start, stop))
    return slices


def writes_in(history: History, slices: Slices) -> list[Write]:
    return [write for start, stop in slices for write in history[start:stop]]


def size(slices: Slices) -> int:
    return sum(stop - start for start, stop in slices)


def depth_of(history: History, write: Write) -> int:
    if write.depth == _UNCOUNTED:
        write.depth = 1 + size(slices_seen(history, write.view))
    return write.depth


def last_word(history: History, slices: Slices) -> Write | None:
    """The write in these slices that came after all the others, if there is one."""
    last = history[slices[-1][1] - 1]
    return last if depth_of(history, last) == size(slices) else None


def recent_last_word(history: History, view: View) -> Write | None:
    """As `last_word`, but it looks only where the view differs from the write's. It may miss."""
    if history[-1].depth == UNPLACED:
        _place(history)
    end = bisect_left(history, view[-1], key=_label)
    for last in reversed(history[max(end - LONG, 0) : end]):
        if sees(view, last.label):
            common = max(len(last.view) - 2, 0)
            if view[:common] != last.view[:common]:
                return None
            mine, its = (size(slices_seen(history, it[common:])) for it in (view, last.view))
            return last if mine == its + 1 else None
    return None


def _place(history: History) -> None:
    late = []
    while history[-1].depth == UNPLACED:
        late.append(write := history.pop())
        write.depth = _UNCOUNTED
    late.sort(key=_label)
    if len(late) * 16 > len(history):
        history += late
        history.sort(key=_label)
    else:
        for write in late:
            insort(history, write, key=_label)
