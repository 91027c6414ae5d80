"""Empty stores, which are removed after use."""

import asyncio
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from benchmarks.adapters import Place
from benchmarks.workloads import unique_name


class Unavailable(Exception):
    """Something that a measurement needs is not on this machine."""


@contextmanager
def postgresql_server(url: str | None) -> Iterator[str]:
    """Yields the URL given, or else that of a throwaway server."""
    if url:
        yield url
        return
    try:
        import pytest

        from tests.servers import PostgresServer
    except ImportError as error:
        raise Unavailable(f'{error.name} is missing. Install it: pip install ".[dev]"') from None
    try:
        with PostgresServer().running() as server:
            yield server.url
    except pytest.skip.Exception as skipped:
        raise Unavailable(skipped.msg) from None


def ask_postgresql(url: str, statement: str) -> object:
    import asyncpg

    async def ask() -> object:
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetchval(statement)
        finally:
            await connection.close()

    return asyncio.run(ask())


def stored_bytes(place: Place) -> int:
    """What a SQLite store's pages hold, whether they are in its file or still in its log."""
    with closing(sqlite3.connect(place.address)) as database:
        pages, free, size = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size


@contextmanager
def empty_place(store: str, server_url: str) -> Iterator[Place]:
    if store == "memory":
        yield Place(store)
    elif store == "sqlite":
        with tempfile.TemporaryDirectory(prefix="agentsandbox-benchmark-") as folder:
            yield Place(store, f"{folder}/store.db")
    else:
        name = f"benchmark_{unique_name()}"
        ask_postgresql(server_url, f"CREATE DATABASE {name}")
        try:
            # AgentSandbox turns this on for itself. The peers take what the server gives them.
            ask_postgresql(server_url, f"ALTER DATABASE {name} SET synchronous_commit = on")
            yield Place(store, urlsplit(server_url)._replace(path=f"/{name}").geturl())
        finally:
            ask_postgresql(server_url, f"DROP DATABASE {name} WITH (FORCE)")
