"""Keeps secrets out of the store. Where a value holds one, the store gets its name instead.

Reading puts back what the environment then has under that name.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ormsgpack import Ext, packb, unpackb

from agentsandbox.definition.variables import variables_in
from agentsandbox.errors import ConfigError
from agentsandbox.modules.environment import Variables
from agentsandbox.observe import redaction
from agentsandbox.observe.spellings import spellings_of
from agentsandbox.values import decode, encode
from agentsandbox.values.kinds import Code

# MessagePack never uses this byte.
_SEALED = b"\xc1"
RAW_CODES = (Code.BIG_INT, Code.SURROGATE_TEXT)
"""The extensions whose payload is not MessagePack again."""


def seal(data: bytes) -> bytes:
    """`data` is an encoded value."""
    spellings = redaction.named_spellings()
    if not spellings or not (present := [it for it in spellings if _utf8(it.text) in data]):
        return data
    # Random, or text from outside could pose as a token and be replaced by a secret.
    tokens = {os.urandom(12).hex(): each for each in present}
    table = {token: [each.name, each.folder, each.form] for token, each in tokens.items()}
    hidden = _rewrite(data, {each.text: token for token, each in tokens.items()})
    return _SEALED + encode([table, hidden])


def unseal(data: bytes, strict: bool = True) -> bytes:
    """Unless `strict`, a secret that is not set comes back masked."""
    if not data.startswith(_SEALED):
        return data
    table, hidden = decode(data[1:])
    texts = {}
    for token, (name, folder, form) in table.items():
        value = Variables(Path(folder), secret=True).get(name)
        if value is None and strict:
            raise ConfigError(
                f'The run holds the secret "{name}", of which only the name is stored. '
                "Set it in the environment or in .env, and try again."
            )
        texts[token] = redaction.MASK if value is None else spellings_of(value)[form]
    return _rewrite(hidden, texts)


def read_secrets(sources: Iterable[Mapping[str, Any]]) -> None:
    """Reads those that the programs name, since a value may hold one before any step asks."""
    for source in sources:
        for name in _secrets_named(source["definition"]) if source["allow"] is None else ():
            # A `.env` that cannot be read is reported by the step that needs it.
            with suppress(ConfigError, OSError):
                Variables(Path(source["folder"]), secret=True).get(name)


@lru_cache(maxsize=64)
def _secrets_named(definition: bytes) -> frozenset[str]:
    if b"secrets" not in definition:
        return frozenset()
    read = (each for text in texts_in(decode(definition)) for each in variables_in(text))
    return frozenset(name for holder, name in read if holder == "secrets")


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def _rewrite(data: bytes, replacements: Mapping[str, str]) -> bytes:
    """It works on the MessagePack, where a user's class is only a name and its parts."""
    raw = {_utf8(old): _utf8(new) for old, new in replacements.items()}
    # In one pass, longest first, or a short secret could be found inside another's token.
    pattern = re.compile(b"|".join(map(re.escape, sorted(raw, key=len, reverse=True))))

    def inside(code: int, payload: bytes) -> Ext:
        if code in RAW_CODES:
            return Ext(code, payload if code == Code.BIG_INT else visit(payload))
        return Ext(code, repack(payload))

    def visit(value: Any) -> Any:
        if type(value) is list:
            return list(map(visit, value))
        if type(value) is dict:
            return {visit(key): visit(item) for key, item in value.items()}
        if type(value) is str:
            return visit(value.encode()).decode(errors="replace")
        return pattern.sub(lambda found: raw[found[0]], value) if type(value) is bytes else value

    def repack(packed: bytes) -> bytes:
        return packb(visit(unpackb(packed, ext_hook=inside)))

    return repack(data)


def _utf8(text: str) -> bytes:
    """A variable that is not UTF-8 comes with lone surrogates."""
    return text.encode(errors="surrogatepass")
