"""`self.context`: a private, lazily copied view of the context, and the edits made through it."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from copy import deepcopy
from typing import Any, Protocol

from agentsandbox.engine.events import ASSIGN, DELETE, PATCH, Edit
from agentsandbox.errors import DataError
from agentsandbox.observe.redaction import cuts_no_secret
from agentsandbox.values import NEW, SCALARS, diff, same, snapshot

NEXT_TARGET = "_next_target"

_ABSENT: Any = object()


class Source(Protocol):
    """Committed values, which must not be changed. A plain dict is one."""

    def __getitem__(self, key: str, /) -> Any: ...

    def keys(self) -> Iterable[str]: ...


class StepContext(MutableMapping[str, Any]):
    __slots__ = ("_own", "_seen", "_source", "holder")

    def __init__(self, source: Source) -> None:
        self._source = source
        self._seen: dict[str, Any] = {}
        """What the source gave for each key that was read before it was assigned."""
        self._own: dict[str, Any] = {}
        """What has been assigned or deleted, and the copies that may have been edited."""
        self.holder: Any = None
        """The module that it was given to, which may put another mapping in its place."""

    def __getitem__(self, key: str) -> Any:
        if key in self._own:
            value = self._own[key]
            if value is _ABSENT:
                raise KeyError(key)
            return value
        self._seen[key] = _ABSENT
        value = self._seen[key] = self._source[key]
        if type(value) not in SCALARS:
            value = self._own[key] = snapshot(value)
        return value

    def __setitem__(self, key: str, value: Any) -> None:
        if type(key) is not str:
            raise DataError(f"a key of the context must be text, and {key!r} is not.")
        self._own[key] = value

    def __delitem__(self, key: str) -> None:
        if key not in self._own:
            self._source[key]
        elif self._own[key] is _ABSENT:
            raise KeyError(key)
        self._own[key] = _ABSENT

    def __contains__(self, key: Any) -> bool:
        if key in self._own:
            return self._own[key] is not _ABSENT
        return self._look(key) is not _ABSENT

    def __iter__(self) -> Iterator[str]:
        keys = dict.fromkeys(self._source.keys()) | self._own
        return iter([key for key, value in keys.items() if value is not _ABSENT])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))

    def copy(self) -> dict[str, Any]:
        return dict(self)

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[str, Any]:
        return deepcopy(dict(self), memo)

    def __or__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**self, **other}

    def __ror__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**other, **self}

    def _look(self, key: str) -> Any:
        try:
            value = self._source[key]
        except KeyError:
            value = _ABSENT
        self._seen[key] = value
        return value

    def conclude(self) -> tuple[Sequence[Edit], list[str], Any]:
        """The edits, the keys that were read, and where the module asked to be routed."""
        held = getattr(self.holder, "context", self)
        # The two refer to each other, and would wait for the garbage collector.
        self.holder = None
        if held is not self and isinstance(held, Mapping):
            self.update(held)
        if not self._own:
            return (), [*self._seen], None
        read, edits = list(self._seen), list[Edit]()
        target = self._own.pop(NEXT_TARGET, None)
        for key, new in self._own.items():
            old = self._seen.get(key, _ABSENT)
            if new is _ABSENT:
                if self._look(key) is not _ABSENT:
                    edits.append((key, DELETE, None))
            elif old is _ABSENT:
                edits.append((key, ASSIGN, snapshot(new, f'self.context["{key}"]', NEW)))
            elif not same(old, new) and (
                change := diff(old, snapshot(new, f'self.context["{key}"]', NEW), cuts_no_secret)
            ):
                edits.append((key, PATCH, change))
        return edits, read, None if target is _ABSENT else target
