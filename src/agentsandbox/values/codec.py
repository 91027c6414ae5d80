"""The stored format: MessagePack, with an extension for each thing that it cannot hold exactly.

An extension's payload is the encoded parts of the value; for a user's class, the encoded list
`[module, qualified name, parts]`. Bytes written by any release must open in every later one.
"""

from typing import Any

import ormsgpack
from ormsgpack import Ext, packb, unpackb

from agentsandbox.errors import DataError
from agentsandbox.values.classes import find_class, name_class
from agentsandbox.values.copying import snapshot
from agentsandbox.values.kinds import Code, Kind
from agentsandbox.values.refusals import unsupported
from agentsandbox.values.registry import BY_CODE, kind_of

EXACT = (
    ormsgpack.OPT_PASSTHROUGH_BIG_INT
    | ormsgpack.OPT_PASSTHROUGH_DATACLASS
    | ormsgpack.OPT_PASSTHROUGH_DATETIME
    | ormsgpack.OPT_PASSTHROUGH_ENUM
    | ormsgpack.OPT_PASSTHROUGH_SUBCLASS
    | ormsgpack.OPT_PASSTHROUGH_TUPLE
    | ormsgpack.OPT_PASSTHROUGH_UUID
)
"""The options under which ormsgpack converts nothing of its own accord."""

# ormsgpack stops at 255 levels, which a deep value inside a patch inside a record can pass.
_LEVELS_PER_PACK = 250
_ARRAY_32 = b"\xdd"


def encode(value: Any) -> bytes:
    """The bytes to store for a value that has passed `snapshot`."""
    try:
        return packb(value, _extension, EXACT)
    except ormsgpack.MsgpackEncodeError:
        pass
    try:
        return _encode_slowly(value)
    except Exception:
        # If the value never passed `snapshot`, this raises the error that names the path.
        snapshot(value)
        raise


def _encode_slowly(value: Any) -> bytes:
    return packb(_escape(value, _LEVELS_PER_PACK), None, EXACT)


def _escape(value: Any, room: int) -> Any:
    """Replace what ormsgpack refuses without asking the hook: odd keys, surrogates and depth."""
    cls = type(value)
    if cls is str:
        if _is_unicode(value):
            return value
        return Ext(Code.SURROGATE_TEXT.value, value.encode("utf-8", "surrogatepass"))
    if cls is list or cls is dict:
        if not room:
            return Ext(Code.NESTED.value, _encode_slowly(value))
        if cls is list:
            return [_escape(item, room - 1) for item in value]
        if all(type(key) is str and _is_unicode(key) for key in value):
            return {key: _escape(item, room - 1) for key, item in value.items()}
        flat = [_escape(part, _LEVELS_PER_PACK) for pair in value.items() for part in pair]
        return Ext(Code.KEYED_DICT.value, packb(flat, None, EXACT))
    if value is None or cls in (bool, float, bytes) or (cls is int and -(2**63) <= value < 2**64):
        return value
    return _extension(value, slowly=True)


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _extension(value: Any, slowly: bool = False) -> Ext:
    cls = type(value)
    if cls is int:
        size = value.bit_length() // 8 + 1
        return Ext(Code.BIG_INT.value, value.to_bytes(size, "big", signed=True))
    kind = kind_of(cls)
    if kind is None:
        raise unsupported(value).error("the value")
    if kind.pack:
        return Ext(kind.code.value, kind.pack(value))
    # Once slow, stay slow: trying the fast way again at each level would double the work at each.
    pack = _encode_slowly if slowly else encode
    parts = kind.split(value)
    if cls is set or cls is frozenset:
        # Sorted, so that equal sets give equal bytes in every process.
        members = b"".join(sorted(map(pack, parts)))
        return Ext(kind.code.value, _ARRAY_32 + len(parts).to_bytes(4, "big") + members)
    return Ext(kind.code.value, pack([*name_class(cls), parts] if kind.accepts else parts))


def decode(data: bytes) -> Any:
    """The value that `encode` was given. Raises `DataError` if it cannot be rebuilt here."""
    failures: list[BaseException] = []

    def hook(code: int, payload: bytes) -> Any:
        try:
            return _restore(code, payload)
        except BaseException as failure:
            # ormsgpack replaces it with an error that says nothing.
            failures.append(failure)
            raise

    try:
        return unpackb(data, ext_hook=hook)
    except ormsgpack.MsgpackDecodeError as error:
        failure = failures.pop() if failures else error
    if isinstance(failure, DataError) or not isinstance(failure, Exception):
        raise failure
    raise DataError(f"A stored value cannot be read: {failure!r}.") from failure


def _restore(code: int, payload: bytes) -> Any:
    kind = BY_CODE.get(code)
    if kind is not None:
        parts = decode(payload)
        return _restore_object(kind, *parts) if kind.accepts else kind.join(None, parts)
    match code:
        case Code.BIG_INT:
            return int.from_bytes(payload, "big", signed=True)
        case Code.SURROGATE_TEXT:
            return payload.decode("utf-8", "surrogatepass")
        case Code.KEYED_DICT:
            flat = decode(payload)
            return dict(zip(flat[::2], flat[1::2], strict=True))
        case Code.NESTED:
            return decode(payload)
        case Code.CARRIED:
            from agentsandbox.values.carrying import restore

            return restore(payload)
    raise DataError(
        f"A stored value has the unknown type code {code}. "
        "If a newer AgentSandbox wrote it, upgrade this one."
    )


def _restore_object(kind: Kind, module: str, qualname: str, parts: Any) -> Any:
    cls = find_class(module, qualname, kind)
    try:
        return kind.join(cls, parts)
    except Exception as error:
        raise DataError(
            f'A stored "{qualname}" cannot be rebuilt: {error!r}. '
            "If the class has changed since it was stored, restore what was removed or renamed."
        ) from error
