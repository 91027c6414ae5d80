"""Encrypts what a run stores, if that may hold a secret which no variable holds."""

import logging
from collections.abc import Sequence
from typing import Any

from agentsandbox.errors import DataError, InputError, Problem, StoreError
from agentsandbox.observe import redaction
from agentsandbox.runtime.keys import (
    ENCRYPTED,
    HOW_TO_MAKE,
    VARIABLE,
    Key,
    given_keys,
    in_place_of,
    key_of,
    own_key,
)
from agentsandbox.runtime.secret_fields import is_harmless
from agentsandbox.stores import Commit, Store
from agentsandbox.values import to_json

_logger = logging.getLogger("agentsandbox.run")


class Encryption:
    """One run's. Once it has a key, it encrypts all that follows."""

    __slots__ = ("_began", "_store", "_warned", "key", "since")

    def __init__(self, store: Store, key: Key | None) -> None:
        self._store, self.key, self._warned = store, key, False
        self._began = redaction.moment
        self.since = -1 if redaction.marked else self._began
        """While it equals `redaction.moment`, there is no secret to look for."""

    @property
    def needed(self) -> Key | None:
        """The key, unless that is only a precaution."""
        return None if self.key and self.key.precaution else self.key

    def adopt(self, key: Key | None) -> None:
        if key and not self.needed:
            self.key = key

    def admit(self, outcome: Any) -> None:
        """Raises `DataError` for what `protect` would refuse, so that only its step fails."""
        try:
            self.adopt(self.needed or key_for_marked(self._store, outcome, "its result"))
        except InputError as error:
            raise DataError(str(error)) from None

    def protect(self, data: bytes) -> bytes:
        """Raises `StoreError` rather than let a marked secret by in clear."""
        try:
            self.adopt(self.needed or key_for_marked(self._store, data, "what a run would store"))
        except InputError as error:
            raise StoreError(str(error)) from None
        if not self.needed and not self._warned and self._holds_secret(data):
            self.adopt(key_if_any(self._store, "a step has stored a value that is masked"))
            self._warned = True
        return self.key.encrypt(data) if self.key else data

    def reveal(self, data: bytes, what: str) -> bytes:
        """What another run has encrypted must not be in clear in this one."""
        if not (used := key_of(data, what)):
            return data
        self.adopt(in_place_of(used))
        return used.decrypt(data, what)

    def protect_commit(self, commit: Commit) -> None:
        commit.records = [each[:1] + self.protect(each[1:]) for each in commit.records]
        commit.asked = [(name, self.protect(data)) for name, data in commit.asked]

    def _holds_secret(self, data: bytes) -> bool:
        """One of which the program gave no sign, such as another run's."""
        latest = redaction.unnamed_since(self._began)
        present = (value for value in latest if value.encode(errors="surrogatepass") in data)
        return not all(map(is_harmless, present))


def key_for(store: Store, reason: str, what: str = "the run") -> Key | None:
    """None for a store in memory. Raises `InputError` if there is no key that would last."""
    if not store.durable:
        return None
    if keys := given_keys():
        return keys[0]
    if store.url.startswith("sqlite:"):
        return own_key()
    # A key made here would be lost with a container, and no other machine could resume the run.
    cause = f"{reason}, so {what} must be encrypted in {store.url}, and {VARIABLE} is not set."
    remedy = (
        f"Set it to the same key for every process that uses this store. {HOW_TO_MAKE}\n"
        '  A secret field that is written as "{{ secrets.NAME }}" needs no key.'
    )
    raise InputError(Problem(cause, remedy))


def key_for_marked(store: Store, value: Any, what: str) -> Key | None:
    """None if the value, which may be encoded, has no marked secret. Raises as `key_for` does."""
    if not (redaction.marked and store.durable):
        return None
    data = value if isinstance(value, bytes) else repr(to_json(value)).encode()
    if not redaction.holds_marked(data):
        return None
    return key_for(store, f"{what} holds a value that was given to mark_secret")


def key_if_any(store: Store, reason: str) -> Key | None:
    """For a run that is under way, whose work a refusal would lose."""
    try:
        return key_for(store, reason)
    except InputError as error:
        _logger.warning("A run goes on unencrypted: %s", error)
        return None


def key_in_case(store: Store) -> Key | None:
    """For a run that may well hold no secret, and so must not depend on a file that can be lost."""
    return keys[0].as_precaution() if store.durable and (keys := given_keys()) else None


def decrypted_records(run_id: str, records: Sequence[bytes]) -> tuple[Sequence[bytes], Key | None]:
    """Also the key of the last that was encrypted. A record's first byte, its kind, never is."""
    plain, key, what = list(records), None, f'Run "{run_id}"'
    for position, record in enumerate(records):
        if record.startswith(ENCRYPTED, 1):
            data = record[1:]
            key = key if key and data.startswith(ENCRYPTED + key.id) else key_of(data, what)
            assert key
            plain[position] = record[:1] + key.decrypt(data, what)
    return plain, key
