"""Values of users' classes, on their way through processes that lack the class.

A carried value is the object's exact encoding together with its data. Where the class is loaded it
decodes as the object. Anywhere else it acts as the data, and stays carried until that is changed.

The payload of `Code.CARRIED` is a stored format: `[exact, data, form]`.
"""

from collections import namedtuple
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from typing import Any

from ormsgpack import Ext, MsgpackEncodeError, packb, unpackb

from agentsandbox.errors import DataError
from agentsandbox.values.classes import may_be_loaded
from agentsandbox.values.codec import EXACT, decode, encode
from agentsandbox.values.copying import snapshot
from agentsandbox.values.kinds import SCALARS, Carried, Code, Kind
from agentsandbox.values.objects import PYDANTIC_URL, fields_of, is_model
from agentsandbox.values.registry import BY_CODE, give_kind, kind_of

Form = bool | list[str]
"""Whether it acts as its data or only holds it; for a named tuple, the names."""

_ARRAY_OF_3 = b"\x93"


class _Hashable(Carried):
    """A frozen model may be a key, or a member of a set."""

    def __hash__(self) -> int:
        return hash(self._exact)


class CarriedDict(_Hashable, dict[Any, Any]): ...  # type: ignore[misc]


class CarriedList(_Hashable, list[Any]): ...  # type: ignore[misc]


class CarriedTuple(Carried, tuple[Any, ...]): ...


class CarriedText(Carried, str): ...


class CarriedInt(Carried, int): ...


class CarriedFloat(Carried, float): ...


class CarriedObject(_Hashable):
    """One whose stored state is no stand-in for it: that must not be merged, or added up."""

    def __init__(self, state: Any) -> None:
        self.state = state

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CarriedObject) and self._exact == other._exact

    def __str__(self) -> str:
        return str(self.state)

    def __repr__(self) -> str:
        return repr(self.state)

    __hash__ = _Hashable.__hash__


_BY_BASE: dict[type, Any] = {
    dict: CarriedDict,
    list: CarriedList,
    tuple: CarriedTuple,
    str: CarriedText,
    int: CarriedInt,
    float: CarriedFloat,
}


def carried(value: Any) -> Any:
    """A value that has passed `snapshot`, in the form that any process can decode."""
    try:
        packb(value, option=EXACT)
    except MsgpackEncodeError:
        return _carried(value)
    return value


def _carried(value: Any) -> Any:
    cls = type(value)
    if cls in SCALARS or isinstance(value, Carried):
        return value
    if cls is list:
        return list(map(_carried, value))
    if cls is dict:
        return dict(zip(_distinct(value), map(_carried, value.values()), strict=True))
    if cls in (set, frozenset):
        return cls(_distinct(value))
    if not (kind := kind_of(cls)):
        return value
    if kind.accepts and not cls.__module__.startswith("agentsandbox."):
        return _make(encode(value), *_data_of(value, kind))
    return value if kind.atomic else kind.join(cls, _carried(kind.split(value)))


def _distinct(keys: Any) -> list[Any]:
    """Members of two enums may have one value, and neither entry may vanish."""
    found = list(map(_carried, keys))
    if len(set(found)) == len(found):
        return found
    return [
        it if it is key else _make(encode(key), it, False)
        for key, it in zip(keys, found, strict=True)
    ]


def _data_of(value: Any, kind: Kind) -> tuple[Any, Form]:
    if isinstance(value, Enum):
        return value.value if type(value.value) in (str, int) else value.name, True
    if kind is PYDANTIC_URL:
        return str(value), True
    if is_model(type(value)) and type(value).__pydantic_root_model__:
        root = _carried(value.root)
        return _split(root)[1:3] if isinstance(root, Carried) else (root, type(root) in _BY_BASE)
    base = next((it for it in _BY_BASE if isinstance(value, it)), None)
    if (data := _as_base(value, base) if base else fields_of(value)) is not None:
        # A class may have been given its own way to be stored because this cannot be.
        with suppress(DataError):
            own_way = kind.code in (Code.REGISTERED, Code.OWN_STATE)
            names = list(getattr(value, "_fields", ())) if base is tuple else []
            return _carried(snapshot(data) if own_way else data), names or True
    return _carried(kind.split(value)), False


def _as_base(value: Any, base: type) -> Any:
    # `str()` would call a subclass's own `__str__`.
    return str.__str__(value) if base is str else base(value)


def _make(exact: bytes, data: Any, form: Form) -> Any:
    if isinstance(form, list):
        value = _named_tuple(tuple(form))(*data)
    else:
        value = _BY_BASE[type(data)](data) if form else CarriedObject(data)
    value._exact, value._data = exact, encode(data)
    return value


@lru_cache(maxsize=1024)
def _named_tuple(names: tuple[str, ...]) -> Any:
    base = namedtuple("Carried", names, rename=True)  # type: ignore[misc]
    give_kind(cls := type("Carried", (Carried, base), {}), _KIND)
    return cls


def _split(value: Any) -> tuple[bytes, Any, Form, bytes]:
    if isinstance(value, CarriedObject):
        return value._exact, value.state, False, value._data
    data = _as_base(value, next(it for it in _BY_BASE if isinstance(value, it)))
    return value._exact, data, list(getattr(value, "_fields", ())) or True, value._data


def _join(_: object, parts: list[Any]) -> Any:
    exact, data, form, before = parts
    value = _make(exact, data, form)
    # Code that lacks the class has changed it, so the exact form is no longer true.
    return value if value._data == before else data


def _pack(value: Any) -> bytes:
    """The exact form stays MessagePack, in which secrets can be replaced by their names."""
    exact, _, form, data = _split(value)
    return _ARRAY_OF_3 + exact + data + encode(form)


def restore(payload: bytes) -> Any:
    """The object if its class is here, and else what stands for it."""
    exact, data, form = map(packb, unpackb(payload, ext_hook=Ext))
    code, inner = unpackb(exact, ext_hook=lambda *extension: extension)
    if (kind := BY_CODE.get(code)) and _worth_decoding(kind, inner):
        with suppress(DataError):
            return decode(exact)
    return _make(exact, decode(data), decode(form))


def _worth_decoding(kind: Kind, payload: bytes) -> bool:
    if not kind.accepts:
        # A key such as a tuple, which `_distinct` has kept apart.
        return True
    module, qualname, _ = unpackb(payload, ext_hook=Ext)
    return may_be_loaded(module, qualname, kind)


_KIND = Kind(Code.CARRIED, lambda value: list(_split(value)), _join, pack=_pack)
for _cls in (*_BY_BASE.values(), CarriedObject):
    give_kind(_cls, _KIND)
