"""Connecting with asyncpg, and what its errors mean."""

import ssl

import asyncpg

from agentsandbox.errors import StoreError
from agentsandbox.stores import formats, urls
from agentsandbox.stores.postgres.schema import migrate

# Every statement is a look-up in an index, whatever the statistics said when it was planned. The
# fences need READ COMMITTED, and a client that freezes must not keep a run's row locked.
# A bitmap scan would visit the index entries of finished runs at each poll, until a vacuum.
# The default compression takes three times as long as the rest of a large commit.
_SETTINGS = """
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '15s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
    SELECT set_config(name, 'lz4', false) FROM pg_settings
    WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals);
"""

# SQLSTATEs: a broken connection, a server stopping or starting, a deadlock, too many clients, and
# a transaction that was idle for too long.
_PASSING = ("08", "57P01", "57P02", "57P03", "57P05", "40", "53300", "25P03")

_REMEDIES = {
    "28": "Check the user and password in the URL.",
    "3D000": "Create the database, or name one that exists.",
    "42501": "Grant the user CREATE on the database, or name a schema it owns with ?schema=NAME.",
    "25006": "The server is read-only. Point the URL at the primary.",
    "22P05": "Use a database whose encoding is UTF8.",
}


class PostgresDriver:
    def __init__(self, url: str) -> None:
        urls.check_address(url)
        self.url = urls.printable(url)
        self._dsn, self.schema = urls.take_namespace(url, "schema")

    async def connect(self) -> asyncpg.Connection:
        return await asyncpg.connect(
            self._dsn,
            server_settings={"application_name": "agentsandbox"},
            # The statements are few and fixed, so none needs a timer to expire it.
            max_cached_statement_lifetime=0,
        )

    async def prepare(self, connection: asyncpg.Connection) -> None:
        await connection.execute(_SETTINGS)
        await migrate(connection, self.schema, self.url)

    async def disconnect(self, connection: asyncpg.Connection) -> None:
        connection.terminate()

    def is_outage(self, error: Exception) -> bool:
        if isinstance(error, asyncpg.PostgresError):
            return _state(error).startswith(_PASSING)
        # A connection that the server ends while it is idle is reported as the client's mistake.
        if isinstance(error, asyncpg.InterfaceError):
            return str(error).startswith("connection is closed")
        if isinstance(error, asyncpg.InternalClientError):
            return "cannot switch to state" in str(error)
        return isinstance(error, OSError) and not isinstance(error, ssl.SSLCertVerificationError)

    def explain(self, error: Exception) -> StoreError:
        state, cause = _state(error), str(error).partition("\n")[0]
        if state == "53100":
            return formats.full(self.url, cause, "Free some disk space on the server")
        if state in ("XX001", "XX002", "42P01", "42703"):
            return formats.corrupt(self.url, cause)
        remedy = _REMEDIES.get(state) or _REMEDIES.get(state[:2], "Check the URL and the server.")
        return StoreError(f"The store {self.url} cannot be used ({cause}). {remedy}")


def _state(error: Exception) -> str:
    return getattr(error, "sqlstate", None) or ""
