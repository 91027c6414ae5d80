"""Text that comes in pieces, any one of which may hold only a part of a secret."""

from collections.abc import Callable
from itertools import groupby

from agentsandbox.observe.personal import personal
from agentsandbox.observe.redaction import MASK, all_spellings, has_secrets

# Many a secret begins with `https://`, and so does much else.
_MOST_SHOWN = 8


class Pieces:
    """Holds back whatever may be the start of a secret, until it is known not to be."""

    def __init__(self, emit: Callable[[str], None]) -> None:
        self._emit, self._held = emit, ""
        self._secrets = all_spellings() if has_secrets() else []
        # Nobody can tell where a match of a pattern may begin.
        self._by_line = personal() is not None

    def add(self, piece: str) -> None:
        text = self._held + piece
        cut = text.rfind("\n") + 1 if self._by_line else len(text)
        if "\ud800" <= text[cut - 1 : cut] <= "\udbff":
            cut -= 1
        while (earlier := self._before_secret(text, cut)) < cut:
            cut = earlier
        self._held = text[cut:]
        if cut:
            self._emit(paired(text[:cut]))

    def end(self) -> None:
        """Only for a text that is whole: one that broke off may end in half a secret."""
        if self._held:
            self._emit(paired(self._held))

    def _before_secret(self, text: str, cut: int) -> int:
        """Where a secret begins that may reach past `cut`; else `cut`."""
        for secret in self._secrets:
            start = text.find(secret[0], max(cut - len(secret) + 1, 0), cut)
            while start >= 0:
                if secret.startswith(text[start : start + len(secret)]):
                    return start
                start = text.find(secret[0], start + 1, cut)
        return cut


def masked_after(earlier: str, piece: str) -> tuple[str, str]:
    """For a piece that can be neither held back nor cut: it loses what goes on with a secret.

    Also gives the `earlier` text for the next call.
    """
    text, hidden, longest = earlier + piece, set[int](), 1
    for secret in all_spellings():
        head, longest = secret[: min(len(secret) // 2, _MOST_SHOWN) + 1], max(longest, len(secret))
        start = -1
        while (start := text.find(head, start + 1)) >= 0:
            if secret.startswith(found := text[start : start + len(secret)]):
                hidden.update(range(start - len(earlier), start - len(earlier) + len(found)))
    if hidden:
        runs = groupby(enumerate(piece), lambda each: each[0] in hidden)
        piece = "".join(MASK if gone else "".join(char for _, char in run) for gone, run in runs)
    return piece, text[-longest:]


def paired(text: str) -> str:
    """Joins the halves of a surrogate pair that came in two pieces. A lone half is replaced."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
