"""Values and outcomes as they cross the broker: never pickled, and with no secret in clear."""

from typing import Any

from agentsandbox.errors import ConfigError
from agentsandbox.observe import redaction
from agentsandbox.observe.redaction import without_secrets
from agentsandbox.runtime.attempts import Outcome
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.keys import Key, MissingKey, given_keys, key_of, own_key
from agentsandbox.runtime.sealing import seal, unseal
from agentsandbox.runtime.secret_fields import is_harmless
from agentsandbox.values import decode, encode
from agentsandbox.values.carrying import carried


def transit_key() -> Key:
    """The receiver must have the same one, as it does on one machine."""
    return next(iter(given_keys()), None) or own_key()


def wrap(data: bytes, key: Key | None = None) -> bytes:
    """A variable's secret goes by its name. What holds any other is encrypted."""
    data = seal(data)
    if not key and redaction.has_secrets():
        unnamed = redaction.unnamed_since(0)
        present = (text for text in unnamed if text.encode(errors="surrogatepass") in data)
        harmless = all(map(is_harmless, present)) and not redaction.holds_marked(data)
        key = None if harmless else transit_key()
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
    if key := key_in(parcel):
        parcel = key.decrypt(parcel, "What came through the broker")
    try:
        data = unseal(parcel)
    except ConfigError as error:
        name = str(error).split('"')[1]
        raise ConfigError(
            f'a value holds the secret "{name}", of which only the name goes through the broker. '
            "Set it both on the workers and where the pipeline is run."
        ) from None
    return decode(data)


def pack_ending(ending: Outcome | Fault, key: Key | None) -> bytes:
    """The outer list stays, since the broker may hold a result of an earlier release."""
    if isinstance(ending, Outcome):
        parts = [ending.result, list(map(list, ending.edits)), [*ending.read], ending.target]
        return pack([carried([True, *parts])], key)
    about = [ending.type, ending.message, list(ending.classes), ending.permanent, ending.timed_out]
    return pack([[False, *about, ending.trace(), float(ending.retry_after)]], key)


def unpack_ending(parcel: bytes) -> Outcome | Fault:
    returned, *parts = unpack(parcel)[0]
    if returned:
        return Outcome(*parts)
    fault = Fault(*parts)
    # This process may know of secrets that the worker did not.
    fault.message, fault.traceback = without_secrets([fault.message, fault.traceback])
    return fault
