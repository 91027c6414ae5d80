"""Text that comes in pieces, cut anew so that masking each piece masks the whole."""

from collections.abc import Callable

from agentsandbox.observe.personal import personal
from agentsandbox.observe.redaction import all_spellings, has_secrets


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
            self._emit(_paired(text[:cut]))

    def end(self) -> None:
        """Only for a text that is whole: one that broke off may end in half a secret."""
        if self._held:
            self._emit(_paired(self._held))

    def _before_secret(self, text: str, cut: int) -> int:
        """Where a secret begins that may reach past `cut`; else `cut`."""
        for secret in self._secrets:
            start = text.find(secret[0], max(cut - len(secret) + 1, 0), cut)
            while start >= 0:
                if secret.startswith(text[start : start + len(secret)]):
                    return start
                start = text.find(secret[0], start + 1, cut)
        return cut


def _paired(text: str) -> str:
    return (
        text
        if text.isascii()
        else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )
