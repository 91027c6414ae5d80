"""Who may call the API. The store keeps only a hash of each token."""

import hashlib
import hmac
import json
import re
import secrets
from dataclasses import dataclass
from typing import Literal, get_args

from agentsandbox.errors import InputError, Problem, did_you_mean
from agentsandbox.runtime import clock
from agentsandbox.stores import Store

Role = Literal["view", "review", "run", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that those before it may."""

VARIABLE = "AGENTSANDBOX_TOKEN"
_PREFIX = "tokens/"
# The middle part comes from the name, and says which entry to compare with.
_FORM = re.compile(r"asb_([0-9a-f]{16})_[0-9a-f]{48}")
_LONGEST_NAME = 100


@dataclass(frozen=True, slots=True)
class Holder:
    name: str
    role: Role
    created_at: float | None = None

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


class Tokens:
    """`fixed` is an admin's token that is not in the store."""

    def __init__(self, store: Store, fixed: str | None = None) -> None:
        self._store, self._fixed = store, fixed and _digest(fixed)

    async def holder(self, token: str) -> Holder | None:
        digest = _digest(token)
        if self._fixed and hmac.compare_digest(digest, self._fixed):
            return Holder("admin", "admin")
        found = _FORM.fullmatch(token)
        if not (entry := found and await self._store.entry(_PREFIX + found[1])):
            return None
        holder, stored = _unpack(entry.data)
        return holder if hmac.compare_digest(digest, stored) else None

    async def create(self, name: str, role: Role) -> str:
        """The token, which nothing can show again."""
        if not (0 < len(name) <= _LONGEST_NAME and name.isprintable() and name == name.strip()):
            remedy = f"Use 1 to {_LONGEST_NAME} printable characters, with no space at either end."
            raise InputError(Problem(f"{name!r:.60} cannot be a token's name.", remedy))
        token = f"asb_{_place(name)}_{secrets.token_hex(24)}"
        kept = {"name": name, "role": role, "created_at": clock.now(), "sha256": _digest(token)}
        if not await self._store.put(_PREFIX + _place(name), json.dumps(kept).encode(), 0):
            cause = f'there is a token named "{name}" already.'
            raise InputError(Problem(cause, "Choose another name, or revoke that one first."))
        return token

    async def create_first(self) -> str | None:
        """An admin's token, if nobody could sign in otherwise."""
        if self._fixed or await self.holders():
            return None
        try:
            return await self.create("admin", "admin")
        except InputError:
            # Another server on this store has just shown it.
            return None

    async def holders(self) -> list[Holder]:
        found = [_unpack(entry.data)[0] for entry in await self._store.entries(_PREFIX)]
        return sorted(found, key=lambda holder: holder.name)

    async def revoke(self, name: str) -> None:
        if not (entry := await self._store.entry(_PREFIX + _place(name))):
            names = [holder.name for holder in await self.holders()]
            remedy = did_you_mean(name, names, "List the tokens to see their names.")
            raise InputError(Problem(f'there is no token named "{name}".', remedy))
        await self._store.put(entry.key, None, entry.version)


def _digest(text: str) -> str:
    """A token is random, so a slow hash would add nothing."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def _place(name: str) -> str:
    return _digest(name)[:16]


def _unpack(data: bytes) -> tuple[Holder, str]:
    kept = json.loads(data)
    return Holder(kept["name"], kept["role"], kept["created_at"]), kept["sha256"]
