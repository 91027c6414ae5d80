"""The one rule for what may be shown, and the weaker one for what is kept.

`mask` and `masked` hide secrets and personal data, for all that people see. `without_secrets` is
for what goes to the store or to a file of results, where personal data must stay as it is.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any, NamedTuple
from weakref import WeakSet

from agentsandbox.errors import DataError
from agentsandbox.observe.personal import MASK as MASK
from agentsandbox.observe.personal import Personal, personal
from agentsandbox.observe.spellings import in_base64, spellings_of
from agentsandbox.values import snapshot, to_json

# A shorter value would match ordinary text, and masking that would give it away.
_SHORTEST = 4
_ONLY_MASKED = -1
# With more spellings than this, one pass over a text is quicker than a search for each.
_MOST_SEARCHED = 200
# A step's result is stored soon after it has met a secret, and each one looked for takes time.
_MOST_RECENT = 256
_SECRETS_IN_AN_ERA = 1000


class Spelling(NamedTuple):
    """One way in which a secret may stand in a text."""

    text: str
    form: int
    """Its place among `spellings_of`."""
    name: str
    """The variable that holds the secret, if one does."""
    folder: str
    """Where that variable's `.env` is."""


@dataclass(eq=False)
class Era:
    """While anything refers to it, no secret that was met after it began is forgotten."""

    began: int
    known: int
    """How many secrets there were then."""


# Longest first, and replaced rather than changed, so that any thread may read them.
_spellings: tuple[Spelling, ...] = ()
_by_ending: dict[str, list[str]] = {}
"""The spellings of further secrets that no variable holds, such as a token for each run."""
_names: dict[str, str] = {}
_unnamed: dict[str, int] = {}
"""The `moment` at which each secret that no variable holds was last met, oldest first."""
_passing: set[str] = set()
"""Those of them that may be forgotten."""
_era = Era(0, 0)
_eras = WeakSet([_era])
_remembering = threading.Lock()

moment = 0
"""Rises whenever such a secret is met."""

on_new_secret: list[Callable[[str, str, str, bool], object]] = []
"""Each is given the arguments of `remember_secret`."""

marked: set[str] = set()
"""The spellings of the secrets that were given to `mark`, and that no variable holds."""
on_mark: list[Callable[[str], object]] = []


def remember_secret(value: str, name: str = "", folder: str = "", passing: bool = False) -> None:
    """A `passing` secret is one that each run which has it will bring here again."""
    global moment
    if len(value) < _SHORTEST or ((held_by := _names.get(value)) and name in ("", held_by)):
        return
    with _remembering:
        if new := value not in _names or bool(name):
            name = name or next((key for key, held in os.environ.items() if held == value), "")
            _learn(value, name, folder, passing)
        if name or not passing:
            _passing.discard(value)
        _unnamed.pop(value, None)
        if not name:
            _unnamed[value] = moment = moment + 1
    for listener in on_new_secret if new else ():
        listener(value, name, folder, passing)


def mark(value: str) -> None:
    """For a secret of which no pipeline gives a sign, so that any run may come to store it."""
    remember_secret(value)
    if _names.get(value) == "" and value not in marked:
        marked.update(spellings_of(value), in_base64(value))
    for listener in on_mark:
        listener(value)


def holds_marked(data: bytes) -> bool:
    """`data` is an encoded value, in which texts are UTF-8."""
    return bool(marked) and not marked.isdisjoint(_spellings_in(data.decode(errors="replace")))


def current_era() -> Era:
    """A run holds the one in which it was taken up, so a process that lives long stays small."""
    global _era
    if len(_names) >= _era.known + _SECRETS_IN_AN_ERA:
        with _remembering:
            # The era that ends here counts too, since a result is shown after its run is over.
            oldest = min(era.began for era in _eras)
            for value in [value for value in _passing if _unnamed[value] <= oldest]:
                _forget(value)
            _eras.add(_era := Era(moment, len(_names)))
    return _era


def unnamed_since(then: int) -> list[str]:
    """The latest secrets that no variable holds, of those met after that `moment`."""
    with _remembering:
        latest = islice(reversed(_unnamed), _MOST_RECENT)
        return list(takewhile(lambda value: _unnamed[value] > then, latest))


def _learn(value: str, name: str, folder: str, passing: bool) -> None:
    if name or len(_spellings) < _MOST_SEARCHED:
        _add_spellings(value, name, folder)
    else:
        for text in {*spellings_of(value), *in_base64(value)}:
            _by_ending.setdefault(text[-_SHORTEST:], []).append(text)
        if passing:
            _passing.add(value)
    _names[value] = name


def _forget(value: str) -> None:
    for text in {*spellings_of(value), *in_base64(value)}:
        # A copy, as another thread may be going through the list.
        (others := _by_ending[ending := text[-_SHORTEST:]].copy()).remove(text)
        _by_ending[ending] = others
        if not others:
            del _by_ending[ending]
    _passing.remove(value)
    del _names[value], _unnamed[value]


def _add_spellings(value: str, name: str, folder: str) -> None:
    global _spellings
    found = {each.text: each for each in _spellings}
    for text in in_base64(value):
        found.setdefault(text, Spelling(text, _ONLY_MASKED, "", ""))
    for form, text in reversed(list(enumerate(spellings_of(value)))):
        found[text] = Spelling(text, form, name, folder)
    _spellings = tuple(sorted(found.values(), key=lambda each: -len(each.text)))


def has_secrets() -> bool:
    return bool(_names)


def known_secrets() -> list[str]:
    return list(_names)


def all_spellings() -> list[str]:
    further = [text for texts in list(_by_ending.values()) for text in texts]
    return [each.text for each in _spellings] + further


def named_spellings() -> list[Spelling]:
    return [each for each in _spellings if each.name] if _spellings else []


def mask(text: str) -> str:
    """The text as it may be shown."""
    return _in_text(text, personal())


def masked(data: Any) -> Any:
    """Plain data, such as `to_json` gives, as it may be shown."""
    rule = personal()
    return _in_data(data, rule) if rule or _spellings else data


def masked_copy(value: Any) -> Any:
    """A copy of any value. One that has something to hide comes back as plain data."""
    if (rule := personal()) or _spellings:
        plain = to_json(value)
        if (hidden := _in_data(plain, rule)) != plain:
            return hidden
    try:
        return snapshot(value)
    except DataError:
        return to_json(value)


def without_secrets(data: Any) -> Any:
    """A text or plain data as it may be kept."""
    return _in_data(data, None) if _spellings else data


def cuts_no_secret(text: str, at: int) -> bool:
    """Whether each secret in the text is whole on one side of a position, to be found there."""
    spellings = [each.text for each in _spellings]
    if _by_ending:
        spellings += _found_by_ending(text, at)
    return all(text.find(it, max(at - len(it) + 1, 0), at + len(it) - 1) < 0 for it in spellings)


def mask_record(record: logging.LogRecord) -> bool:
    """A logging filter."""
    if _spellings or personal():
        record.msg, record.args = mask(message_of(record)), None
        if record.exc_info:
            record.exc_text = logging.Formatter().formatException(record.exc_info)
        record.exc_text, record.exc_info = record.exc_text and mask(record.exc_text), None
    return True


def message_of(record: logging.LogRecord) -> str:
    """Left to `logging`, a format that does not fit would be reported with its values unmasked."""
    try:
        return record.getMessage()
    except (TypeError, ValueError, KeyError):
        return f"{record.msg} {record.args}"


def _in_text(text: str, rule: Personal | None) -> str:
    for spelling in _spellings_in(text):
        text = text.replace(spelling, MASK)
    return rule.mask(text) if rule else text


def _spellings_in(text: str) -> list[str]:
    """Longest first."""
    present = [each.text for each in _spellings if each.text in text]
    if _by_ending:
        present = sorted({*present, *_found_by_ending(text)}, key=lambda it: (-len(it), it))
    return present


def _found_by_ending(text: str, first_end: int = 0) -> Iterator[str]:
    for end in range(max(first_end, _SHORTEST), len(text) + 1):
        for spelling in _by_ending.get(text[end - _SHORTEST : end], ()):
            if text.endswith(spelling, 0, end):
                yield spelling


def _in_data(data: Any, rule: Personal | None) -> Any:
    if isinstance(data, str):
        return _in_text(data, rule)
    if isinstance(data, list):
        return [_in_data(item, rule) for item in data]
    if isinstance(data, dict):
        return {
            _in_data(key, rule): MASK if rule and rule.names(key) else _in_data(item, rule)
            for key, item in data.items()
        }
    return data
