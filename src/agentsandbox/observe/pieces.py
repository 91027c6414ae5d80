"""Text that comes in pieces, any one of which may hold only a part of a secret."""

from bisect import bisect_right
from collections.abc import Callable
from threading import Lock

from agentsandbox.observe.personal import personal
from agentsandbox.observe.redaction import MASK, all_spellings, mask

_CHANCE = 3
"""So many characters match the start of a secret by chance: "files" ends as "sk-" begins."""


class Pieces:
    """Holds back a piece that may end in the start of a secret, until that is known.

    Pieces go on as they came, and are joined only so that what spans them can be masked whole.
    """

    def __init__(self, emit: Callable[[str], None]) -> None:
        self._emit, self._lock = emit, Lock()
        self._held: list[str] = []
        self._text, self._bounds = "", [0]
        """What is held as one text, and where in that the pieces meet."""
        # Nobody can tell where a match of a pattern may begin.
        self._by_line = personal() is not None
        self._broken = False

    def add(self, piece: str) -> None:
        """Any thread may call it."""
        line_end = piece.rfind("\n") + 1 if self._by_line else 0
        parts = (piece[:line_end], piece[line_end:]) if 0 < line_end < len(piece) else (piece,)
        with self._lock:
            # A thread that was left running could go on with the rest of a secret.
            if self._broken:
                return
            for part in parts:
                self._held.append(part)
                self._text += part
                self._bounds.append(len(self._text))
            count = len(self._held)
            while (clear := self._clear_before(self._bounds[count])) < self._bounds[count]:
                count = bisect_right(self._bounds, clear) - 1
            self._release(count)

    def end(self, whole: bool) -> None:
        """A text that broke off may end in half a secret, so it loses what is in doubt."""
        with self._lock:
            cut, self._broken = len(self._text), self._broken or not whole
            while not whole and (clear := self._clear_before(cut)) < cut:
                cut = clear
            if len(self._text) - cut > _CHANCE:
                self._text = self._text[:cut] + MASK
                self._held, self._bounds = [self._text], [0, len(self._text)]
            self._release(len(self._held))

    def _release(self, count: int) -> None:
        if not count:
            return
        cut, pieces = self._bounds[count], self._held[:count]
        text, self._text = self._text[:cut], self._text[cut:]
        self._held, self._bounds = self._held[count:], [at - cut for at in self._bounds[count:]]
        if (joined := paired(text)) != text or (count > 1 and mask(text) != text):
            pieces = [joined]
        for piece in pieces:
            self._emit(piece)

    def _clear_before(self, cut: int) -> int:
        """Where something begins that may reach past `cut`; else `cut`."""
        text = self._text
        if self._by_line and (line := text.rfind("\n", 0, cut) + 1) < cut:
            return line
        if "\ud800" <= text[cut - 1 : cut] <= "\udbff":
            return cut - 1
        for secret in all_spellings():
            start = text.find(secret[0], max(cut - len(secret) + 1, 0), cut)
            while start >= 0:
                if secret.startswith(text[start : start + len(secret)]):
                    return start
                start = text.find(secret[0], start + 1, cut)
        return cut


def paired(text: str) -> str:
    """Joins the halves of a surrogate pair that came in two pieces. A lone half is replaced."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
