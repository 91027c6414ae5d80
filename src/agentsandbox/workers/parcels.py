"""Values and outcomes as they cross the broker: never pickled, and with no secret in clear."""

from enum import Enum
from typing import Any

from ormsgpack import Ext, MsgpackEncodeError, packb, unpackb

from agentsandbox.errors import ConfigError, DataError
from agentsandbox.observe import redaction
from agentsandbox.observe.redaction import without_secrets
from agentsandbox.runtime.attempts import Outcome
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.keys import Key, MissingKey, given_keys, key_of, own_key
from agentsandbox.runtime.sealing import seal, unseal
from agentsandbox.runtime.secret_fields import is_harmless
from agentsandbox.values import decode, encode, fields_of
from agentsandbox.values.codec import EXACT
from agentsandbox.values.objects import is_model


def transit_key() -> Key:
    """The receiver must have the same one, as it does on one machine."""
    return next(iter(given_keys()), None) or own_key()


def wrap(data: bytes, key: Key | None = None) -> bytes:
    """A variable's secret goes by its name. What holds any other is encrypted."""
    data = seal(data)
    if not key and redaction.has_secrets():
        unnamed = redaction.unnamed_since(0)
        present = (text for text in unnamed if text.encode(errors="surrogatepass") in data)
        key = None if all(map(is_harmless, present)) else transit_key()
    return key.encrypt(data) if key else data


def pack(value: Any, key: Key | None = None) -> bytes:
    return wrap(encode(value), key)


def key_in(parcel: bytes) -> Key | None:
    try:
        return key_of(parcel, "What came through the broker")
    except MissingKey as error:
        raise ConfigError(str(error)) from None


def unpack(parcel: bytes) -> Any:
    """Raises `ConfigError` for a secret or key that is not here, and `DataError` for a class."""
    return decode(_opened(parcel))


def _opened(parcel: bytes) -> bytes:
    if key := key_in(parcel):
        parcel = key.decrypt(parcel, "What came through the broker")
    try:
        return unseal(parcel)
    except ConfigError as error:
        name = str(error).split('"')[1]
        raise ConfigError(
            f'a value holds the secret "{name}", of which only the name goes through the broker. '
            "Set it both on the workers and where the pipeline is run."
        ) from None


def _forms(value: Any) -> list[Any]:
    """The value and, if that differs, what a scheduler without its classes takes in its place."""
    try:
        packb(value, option=EXACT)
    except MsgpackEncodeError:
        if encode(plain := _as_data(value)) != encode(value):
            return [value, plain]
    return [value]


def _first_readable(data: bytes) -> Any:
    try:
        return decode(data)[0]
    except DataError:
        return decode(packb(unpackb(data, ext_hook=Ext)[-1]))


def _as_data(value: Any) -> Any:
    cls = type(value)
    if isinstance(value, Enum):
        return _as_data(value.value if type(value.value) in (str, int) else value.name)
    if cls in (list, tuple):
        return cls(map(_as_data, value))
    if is_model(cls) and cls.__pydantic_root_model__:
        return _as_data(value.root)
    if (fields := fields_of(value)) is not None:
        return {key: _as_data(item) for key, item in fields.items()}
    return value


def pack_ending(ending: Outcome | Fault, key: Key | None) -> bytes:
    if isinstance(ending, Outcome):
        return pack(_forms([True, ending.result, ending.edits, ending.read, ending.target]), key)
    about = [ending.type, ending.message, list(ending.classes), ending.permanent, ending.timed_out]
    return pack([[False, *about, ending.trace(), float(ending.retry_after)]], key)


def unpack_ending(parcel: bytes) -> Outcome | Fault:
    returned, *parts = _first_readable(_opened(parcel))
    if returned:
        return Outcome(*parts)
    fault = Fault(*parts)
    # This process may know of secrets that the worker did not.
    fault.message, fault.traceback = without_secrets([fault.message, fault.traceback])
    return fault
