"""The keys that runs are encrypted with, and the stored format of what they encrypt.

That is two marker bytes, the key's id, a salt, a nonce, and the AES-256-GCM ciphertext.
"""

import hmac
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any

from agentsandbox.errors import InputError, Problem, StoreError
from agentsandbox.modules.environment import key_file

VARIABLE = "AGENTSANDBOX_KEY"
HOW_TO_MAKE = 'To make one: python -c "import secrets; print(secrets.token_urlsafe())"'
# MessagePack never uses this byte, and a value that is sealed by name begins with only one.
ENCRYPTED = b"\xc1\xc1"

_ID, _SALT, _NONCE, _BODY = slice(2, 6), slice(6, 22), slice(22, 34), slice(34, None)
_SHORTEST = 32
_logger = logging.getLogger("agentsandbox.run")


class MissingKey(StoreError):
    """What is stored was encrypted with a key that this process does not have."""


class Key:
    precaution = False
    """Whether the run is encrypted only in case it holds a secret. Its workers then need no key."""

    def __init__(self, text: str, origin: str) -> None:
        if len(text) < _SHORTEST:
            cause = f"{origin} holds a key of under {_SHORTEST} characters."
            raise InputError(Problem(cause, f"A key must be too long to guess. {HOW_TO_MAKE}"))
        self._secret = os.fsencode(text)
        self.id = hmac.digest(self._secret, b"id", "sha256")[:4]

    def as_precaution(self) -> "Key":
        """Its id is another, so that whoever takes the run up can tell."""
        twin = copy(self)
        twin.precaution, twin.id = True, hmac.digest(self._secret, b"precaution", "sha256")[:4]
        return twin

    def encrypt(self, data: bytes) -> bytes:
        head = ENCRYPTED + self.id + os.urandom(_NONCE.stop - _SALT.start)
        body: bytes = self._cipher(head).encrypt(head[_NONCE], data, None)
        return head + body

    def decrypt(self, data: bytes, what: str) -> bytes:
        from cryptography.exceptions import InvalidTag

        try:
            plain: bytes = self._cipher(data).decrypt(data[_NONCE], data[_BODY], None)
        except (InvalidTag, ValueError):
            raise StoreError(f"{what} is damaged in the store. Restore it from a backup.") from None
        return plain

    def _cipher(self, head: bytes) -> Any:
        """A key for each record, since one key is safe for only 2**32 random nonces."""
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return AESGCM(hmac.digest(self._secret, head[_SALT], "sha256"))


def key_of(data: bytes, what: str) -> Key | None:
    """None if `data` is not encrypted. `what` names it in the error."""
    if not data.startswith(ENCRYPTED):
        return None
    for key in _known_keys():
        if key.id == data[_ID]:
            return key
        if (twin := key.as_precaution()).id == data[_ID]:
            return twin
    raise MissingKey(
        f"{what} is encrypted with the key {data[_ID].hex()}, which is in neither {VARIABLE} nor "
        f"{key_file()}. Add it to {VARIABLE}, from that variable or file where the run began."
    )


def decrypted(data: bytes, what: str) -> bytes:
    return key.decrypt(data, what) if (key := key_of(data, what)) else data


def given_keys() -> list[Key]:
    """The first one encrypts."""
    texts = map(str.strip, os.environ.get(VARIABLE, "").split(","))
    return [Key(text, VARIABLE) for text in texts if text]


def in_place_of(used: Key) -> Key:
    """The key with which to go on from what `used` has encrypted."""
    key = next(iter(given_keys()), used)
    return key.as_precaution() if used.precaution else key


def own_key() -> Key:
    """This user's, which is made on first need."""
    file = key_file()
    try:
        if not file.exists():
            _make(file)
        return _read(file)
    except OSError as error:
        cause = f"the run must be encrypted, and its key cannot be kept in {file}: {error}."
        raise InputError(Problem(cause, f"Set {VARIABLE} instead. {HOW_TO_MAKE}")) from None


def _known_keys() -> Iterator[Key]:
    yield from given_keys()
    with suppress(OSError):
        yield _read(key_file())


def _read(file: Path) -> Key:
    return Key(os.fsdecode(file.read_bytes()).strip(), str(file))


def _make(file: Path) -> None:
    """It appears whole, is never replaced, and is on the disk before anything depends on it."""
    from tempfile import TemporaryDirectory

    if not file.is_absolute():
        raise OSError("that is not an absolute path")
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=file.parent) as folder, suppress(FileExistsError):
        (draft := Path(folder, "key")).touch(0o600)
        with draft.open("w") as stream:
            print(secrets.token_urlsafe(), file=stream, flush=True)
            os.fsync(stream.fileno())
        file.hardlink_to(draft)
        _logger.warning(
            "Made a key in %s, to encrypt runs that may hold a secret. They cannot be opened "
            "without it: keep a copy, or set %s where that folder does not last.",
            file,
            VARIABLE,
        )
    if os.name == "posix":
        for each in file.parent, file.parent.parent:
            os.fsync(handle := os.open(each, os.O_RDONLY))
            os.close(handle)
