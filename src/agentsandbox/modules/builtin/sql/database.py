"""From a URL to a pool of connections, and what each kind of database needs of its own."""

import sqlite3
import threading
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, QueuePool, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from agentsandbox.errors import ConfigError
from agentsandbox.modules.builtin.sql.tokens import Dialect

_POOL_SIZE = 8
_CONNECT_SECONDS = 10
_DRIVERS = {
    "sqlite": "sqlite",
    "postgresql": "postgresql+psycopg",
    "postgres": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
}
_BAD_URL = (
    "the database's URL is not valid. Write sqlite:///file.db, postgresql://user:password@host/name"
    " or mysql://user:password@host/name, with any @ in the password as %40."
)
_preparing = threading.Lock()


def parse_url(text: str, folder: Path) -> URL:
    """No error repeats the text, which may hold a password."""
    try:
        url = make_url(text)
        url = url.set(drivername=_DRIVERS[url.get_backend_name()])
    except (ArgumentError, ValueError, KeyError):
        raise ConfigError(_BAD_URL) from None
    if url.drivername != "sqlite":
        # The rest of such a password would be taken for the host, and shown as that.
        if url.password and text.partition("?")[0].count("@") > 1 + (url.username or "").count("@"):
            raise ConfigError(_BAD_URL)
        return url
    if url.host:
        raise ConfigError(_BAD_URL)
    if url.database in (None, "", ":memory:"):
        return url.set(database=":memory:")
    return url.set(database=str((folder / Path(url.database or "").expanduser()).resolve()))


def open_database(url: URL) -> "Database":
    kinds = {"sqlite": Sqlite, "postgresql": Postgres, "mysql": Mysql}
    return kinds[url.get_backend_name()](url)


class Database:
    dialect: Dialect

    def __init__(self, url: URL, pool_size: int = _POOL_SIZE, **options: Any) -> None:
        self.url = url
        self.engine = create_engine(
            url,
            poolclass=QueuePool,
            pool_size=pool_size,
            max_overflow=0,
            # The step's own timeout limits the wait.
            pool_timeout=None,
            pool_pre_ping=self.dialect != "sqlite",
            hide_parameters=True,
            **options,
        )

    def prepare(self, creates: bool) -> None:
        """Called before connecting."""

    def turn(self, writes: bool) -> AbstractContextManager[Any]:
        """Held for the whole transaction."""
        return nullcontext()

    def begin(self, connection: Connection, writes: bool, max_rows: int) -> None:
        """Called before the first statement."""

    def has_written(self, connection: Connection) -> bool:
        """Whether what looked like a read has written, by calling a function."""
        return False

    def interrupt(self, driver_connection: Any) -> None:
        """Stops its query, from another thread."""
        raise NotImplementedError


class Sqlite(Database):
    dialect = "sqlite"

    def __init__(self, url: URL) -> None:
        self.file = None if url.database == ":memory:" else Path(url.database or "")
        self._writing = threading.Lock()
        # Each connection to memory would be a database of its own.
        super().__init__(url, _POOL_SIZE if self.file else 1, creator=self._connect)
        self._identity: int | None = None

    def _connect(self) -> sqlite3.Connection:
        mode = "ro" if self.url.query.get("mode") == "ro" else "rw"
        address = f"{self.file.as_uri()}?mode={mode}" if self.file else ":memory:"
        # The driver's own BEGIN would leave CREATE and SELECT outside the transaction.
        made = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
        made.execute("PRAGMA foreign_keys = ON")
        return made

    def prepare(self, creates: bool) -> None:
        if not self.file:
            return
        with _preparing:
            if not self.file.exists():
                if not creates:
                    raise ConfigError(
                        f"there is no database at {self.file}. A relative path starts at the "
                        "pipeline's file, and only a query with CREATE makes a new database."
                    )
                self.file.parent.mkdir(parents=True, exist_ok=True)
                self.file.touch()
            # Pooled connections would go on using a file that has been replaced.
            if self._identity != (identity := self.file.stat().st_ino):
                self._identity = identity
                self.engine.dispose()

    def turn(self, writes: bool) -> AbstractContextManager[Any]:
        # SQLite's own lock is polled, so among many writers one could wait for ever.
        return self._writing if writes else nullcontext()

    def begin(self, connection: Connection, writes: bool, max_rows: int) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    def interrupt(self, driver_connection: Any) -> None:
        driver_connection.interrupt()


class Postgres(Database):
    dialect = "postgresql"

    def __init__(self, url: URL) -> None:
        url = url.set(query={"connect_timeout": str(_CONNECT_SECONDS), **url.query})
        # A prepared statement fails once its table has changed, and behind some poolers.
        options = {"prepare_threshold": None, "client_encoding": "utf8"}
        super().__init__(url, connect_args=options, use_native_hstore=False)

    def has_written(self, connection: Connection) -> bool:
        return connection.exec_driver_sql("SELECT txid_current_if_assigned()").scalar() is not None

    def interrupt(self, driver_connection: Any) -> None:
        driver_connection.cancel_safe(timeout=2)


class Mysql(Database):
    dialect = "mysql"

    def __init__(self, url: URL) -> None:
        # The driver escapes values itself, so the server must read quotes as we do.
        modes = "SET sql_mode = REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '')"
        super().__init__(url, connect_args={"charset": "utf8mb4", "init_command": modes})

    def begin(self, connection: Connection, writes: bool, max_rows: int) -> None:
        connection.exec_driver_sql(f"SET sql_select_limit = {max_rows + 1}")
        if not writes:
            # MySQL cannot say whether a function has written, but it can refuse to let it.
            connection.exec_driver_sql("START TRANSACTION READ ONLY")

    def interrupt(self, driver_connection: Any) -> None:
        dialect = self.engine.dialect
        arguments, options = dialect.create_connect_args(self.url)
        # Not from the pool, which may have none to spare.
        other = dialect.connect(*arguments, **{**options, "connect_timeout": 2, "read_timeout": 2})
        try:
            other.cursor().execute(f"KILL {driver_connection.thread_id():d}")
        finally:
            other.close()
