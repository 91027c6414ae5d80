"""Connecting with redis-py, checking that the server keeps its data, and what its errors mean."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio.connection import AbstractConnection, ConnectionPool

from agentsandbox.errors import StoreError
from agentsandbox.stores import formats, urls

MIGRATIONS = [
    "",
    """
    local P, call = KEYS[1], redis.call
    for _, status in ipairs({'running', 'waiting'}) do
      for _, id in ipairs(call('ZRANGE', P..'status:'..status, 0, -1)) do
        local wake_at = call('HGET', P..'run:'..id, 'wake_at')
        if tonumber(wake_at) then call('ZADD', P..'wakes', wake_at, id) end
        if call('EXISTS', P..'mail:'..id) == 1 then call('SADD', P..'unread', id) end
      end
    end
    """,
]
"""Lua, given the prefix as KEYS[1]. Format 1 needs nothing set up."""

SETTINGS = {
    "appendonly": "yes",
    "appendfsync": "always",
    "no-appendfsync-on-rewrite": "no",
    "maxmemory-policy": "noeviction",
}

_UNCHECKED = "add ?durability=unchecked to the URL"


async def send(connection: AbstractConnection, *command: object) -> Any:
    await connection.send_command(*command)
    return await connection.read_response()


class RedisDriver:
    def __init__(self, url: str) -> None:
        urls.check_address(url)
        if not re.fullmatch(r"/?\d*", urlsplit(url).path):
            raise urls.bad_url(url, "A Redis database is a number, as in redis://host:6379/0.")
        self.url = urls.printable(url)
        address, name = urls.take_namespace(url, "prefix")
        self._address, self._durability = urls.take_option(address, "durability", "checked")
        if self._durability not in ("checked", "unchecked"):
            raise urls.bad_url(url, "Write durability=checked or durability=unchecked.")
        self.prefix = f"{name}:"

    async def connect(self) -> AbstractConnection:
        # Pooling, repeating and time limits are `Remote`'s, so only the connection is wanted.
        factory = ConnectionPool.from_url(self._address, protocol=2, socket_timeout=None)
        connection: AbstractConnection = factory.connection_class(**factory.connection_kwargs)
        try:
            await connection.connect()  # type: ignore[no-untyped-call]
        except BaseException:
            await self.disconnect(connection)
            raise
        return connection

    async def prepare(self, connection: AbstractConnection) -> None:
        if self._durability == "checked":
            await self._check_settings(connection)
        while todo := formats.pending(MIGRATIONS, at := await self._version(connection), self.url):
            # Another process may have got there first.
            script = f"""
                if (redis.call('GET', KEYS[1] .. 'format') or '0') ~= '{at}' then return end
                {todo[0]}
                redis.call('SET', KEYS[1] .. 'format', {at + 1})
            """
            await send(connection, "EVAL", script, 1, self.prefix)

    async def _version(self, connection: AbstractConnection) -> int:
        key = f"{self.prefix}format"
        exist = await send(connection, "EXISTS", key, f"{self.prefix}runs")
        version = await send(connection, "GET", key)
        if exist and not re.fullmatch(rb"[1-9]\d{0,8}", version or b""):
            raise self._not_ours()
        return int(version or 0)

    async def _check_settings(self, connection: AbstractConnection) -> None:
        found = {}
        for name in SETTINGS:
            # Hosted servers disable CONFIG, or hide some settings from it.
            with suppress(exceptions.ResponseError, IndexError):
                found[name] = (await send(connection, "CONFIG", "GET", name))[1].decode()
        wrong = [name for name in found if found[name] != SETTINGS[name]]
        if wrong:
            raise StoreError(
                f"The store {self.url} could lose committed steps, because the server has "
                f"{', '.join(f'{name} {found[name]}' for name in wrong)}. "
                f"Write these lines in redis.conf, or {_UNCHECKED} to accept the risk:"
                + "".join(f"\n  {name} {SETTINGS[name]}" for name in wrong)
            )
        if len(found) < len(SETTINGS):
            raise StoreError(
                f"The store {self.url} does not show its settings (CONFIG GET), so it may lose "
                f"committed steps. See that it has these or their like, then {_UNCHECKED}:"
                + "".join(f"\n  {name} {value}" for name, value in SETTINGS.items())
            )

    async def disconnect(self, connection: AbstractConnection) -> None:
        await connection.disconnect(nowait=True)

    def is_outage(self, error: Exception) -> bool:
        if isinstance(error, exceptions.AuthenticationError):
            return False
        if isinstance(error, exceptions.ResponseError):
            return str(error).startswith(("BUSY ", "NOREPLICAS "))
        return isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError | OSError)

    def explain(self, error: Exception) -> StoreError:
        cause = str(error).partition(" script: ")[0].rstrip(".")
        if "maxmemory" in cause:
            return formats.full(self.url, cause, "Raise maxmemory or prune old runs")
        if "MISCONF" in cause:
            return formats.full(self.url, cause, "Free some disk space on the server")
        if "WRONGTYPE" in cause:
            return self._not_ours()
        remedy = "Check the URL and the server."
        if isinstance(error, exceptions.AuthenticationError):
            remedy = "Check the user and password in the URL."
        elif isinstance(error, exceptions.ReadOnlyError):
            remedy = "Point the URL at the primary."
        return StoreError(f"The store {self.url} cannot be used ({cause}). {remedy}")

    def _not_ours(self) -> StoreError:
        remedy = f'Keys under "{self.prefix}" are in use. Name another prefix with ?prefix=NAME.'
        return formats.not_ours(self.url, remedy)
