"""Which kind a class has, and how users give one to a class that has none."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, overload
from weakref import WeakKeyDictionary

from agentsandbox.values.kinds import SCALARS, Code, Kind
from agentsandbox.values.objects import ATTRIBUTES, FAMILIES, extends_loaded, is_pure_python
from agentsandbox.values.standard import PYDANTIC_OFFSET, STANDARD

T = TypeVar("T")

# Weak, so that a program that makes a class for each request does not keep them all.
_kinds: WeakKeyDictionary[type, Kind] = WeakKeyDictionary()
_converters: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {}


def _load(cls: type, state: Any) -> Any:
    value = _converters[cls][1](state)
    if type(value) is not cls:
        raise TypeError(f"load returned {type(value).__qualname__}, not {cls.__qualname__}")
    return value


_REGISTERED = Kind(
    Code.REGISTERED,
    lambda value: _converters[type(value)][0](value),
    _load,
    accepts=_converters.__contains__,
)

BY_CODE: dict[int, Kind] = {
    kind.code: kind for kind in (*STANDARD.values(), PYDANTIC_OFFSET, *FAMILIES, _REGISTERED)
}


def kind_of(cls: type) -> Kind | None:
    """The kind of a class that is not plain, or `None` if its values cannot be stored."""
    kind = STANDARD.get(cls) or _kinds.get(cls)
    if kind is not None:
        return kind
    if extends_loaded(cls, "pydantic_core", "TzInfo"):
        kind = PYDANTIC_OFFSET
    else:
        kind = next((each for each in FAMILIES if each.accepts and each.accepts(cls)), None)
    if kind is not None:
        _kinds[cls] = kind
    return kind


def give_kind(cls: type, kind: Kind) -> None:
    _kinds[cls] = kind


def can_rebuild(kind: Kind, cls: type) -> bool:
    """Whether parts that were stored as `kind` may be joined into a `cls`."""
    return _kinds.get(cls) is kind or (kind.accepts is not None and kind.accepts(cls))


@overload
def register_value(
    cls: type[T], *, dump: Callable[[T], Any] | None = None, load: Callable[[Any], T] | None = None
) -> type[T]: ...


@overload
def register_value(
    *, dump: Callable[[Any], Any] | None = None, load: Callable[[Any], Any] | None = None
) -> Callable[[type[T]], type[T]]: ...


def register_value(
    cls: type | None = None,
    *,
    dump: Callable[[Any], Any] | None = None,
    load: Callable[[Any], Any] | None = None,
) -> Any:
    """Let steps exchange and store instances of exactly this class. Also a decorator.

    `dump` turns an instance into any storable value, and `load` turns that back. Without them,
    an instance is stored by its `__getstate__` and `__setstate__`, or else by its attributes.

        register_value(Fraction, dump=str, load=Fraction)
    """
    if cls is None:
        return partial(register_value, dump=dump, load=load)
    if not isinstance(cls, type):
        raise TypeError(f"register_value takes a class, not {cls!r}.")
    if cls in SCALARS or cls in STANDARD or cls in (list, dict):
        raise TypeError(f"{cls.__qualname__} is already storable, and how cannot be changed.")
    if cls in (bytearray, memoryview):
        # MessagePack writes these as bytes without asking any hook.
        raise TypeError(f"{cls.__qualname__} cannot be registered. Convert it with bytes().")
    if dump is not None and load is not None:
        _converters[cls] = (dump, load)
        _kinds[cls] = _REGISTERED
    elif dump is not None or load is not None:
        raise TypeError(f"Give both dump and load to register {cls.__qualname__}, or neither.")
    elif kind_of(cls) is None:
        if not is_pure_python(cls):
            raise TypeError(
                f"{cls.__qualname__} holds more than its attributes. "
                "Register it with dump= and load=."
            )
        _kinds[cls] = ATTRIBUTES
    return cls
