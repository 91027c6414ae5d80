"""Creates, recognises and migrates the database file."""

import sqlite3
import threading
from contextlib import suppress
from pathlib import Path

from agentsandbox.stores import formats

APPLICATION_ID = int.from_bytes(b"AgSb")

MIGRATIONS = [
    """
    CREATE TABLE runs (
        key INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        name TEXT NOT NULL,
        fingerprint TEXT NOT NULL,
        status TEXT NOT NULL,
        created_at REAL NOT NULL,
        updated_at REAL NOT NULL,
        wake_at REAL,
        epoch INTEGER NOT NULL,
        owner TEXT,
        expires_at REAL NOT NULL
    );
    CREATE INDEX runs_by_fingerprint ON runs (fingerprint, status);
    -- A place is (the run's key << 32) + the journal's size after the chunk. With that as the
    -- row id the table needs no index, and most commits write a single page.
    CREATE TABLE chunks (place INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE letters (
        run INTEGER NOT NULL,
        number INTEGER NOT NULL,
        id TEXT NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (run, number),
        UNIQUE (run, id)
    );
    CREATE TABLE questions (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        run INTEGER NOT NULL,
        data BLOB NOT NULL
    );
    CREATE INDEX questions_by_run ON questions (run);
    CREATE TABLE memos (key TEXT PRIMARY KEY, expires_at REAL NOT NULL, data BLOB NOT NULL);
    CREATE INDEX memos_by_expiry ON memos (expires_at)
    """,
    # No table changes, so a process that has the file open in format 1 can go on writing.
    """
    CREATE TABLE entries (
        version INTEGER PRIMARY KEY AUTOINCREMENT,
        key TEXT NOT NULL UNIQUE,
        data BLOB NOT NULL
    );
    CREATE INDEX runs_unfinished ON runs (status, wake_at)
        WHERE status <> 'succeeded' AND status <> 'failed' AND status <> 'cancelled';
    -- The letters that no owner has said it has seen.
    CREATE TABLE unread (run INTEGER, number INTEGER, PRIMARY KEY (run, number)) WITHOUT ROWID;
    INSERT INTO unread SELECT run, max(number) FROM letters JOIN runs ON key = run
        WHERE status IN ('running', 'waiting') GROUP BY run
    """,
]

# Closing any descriptor of a file drops all the locks that the process holds on it, so no thread
# may connect while another is still creating the file.
_creating = threading.Lock()


def connect(path: Path, url: str) -> sqlite3.Connection:
    """Opens the file in the current format. It never waits for a lock, but raises SQLITE_BUSY."""
    with _creating:
        if not path.exists():
            _create(path)
    db = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        # Asked before anything is set, so that somebody else's database is left untouched.
        outdated = formats.pending(MIGRATIONS, _version(db, url), url)
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA journal_mode = WAL")
        # Flushing a log that is being overwritten is nearly twice as fast as flushing one that
        # grows. Each process starts a new log, so it is made to wrap round early.
        db.execute("PRAGMA wal_autocheckpoint = 128")
        # Once a very large commit has been checkpointed, the log gives its space back.
        db.execute("PRAGMA journal_size_limit = 16777216")
        if outdated:
            _migrate(db, url)
    except BaseException:
        db.close()
        raise
    return db


def _create(path: Path) -> None:
    folder = path.parent
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if folder.name == ".agentsandbox" and not (ignore := folder / ".gitignore").exists():
        ignore.touch(0o600)
        ignore.write_text("*\n")
    # SQLite gives its other files the permissions of this one.
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)


def _version(db: sqlite3.Connection, url: str) -> int:
    application, version, tables = db.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or version or tables):
        raise formats.not_ours(url, "Give the store a file of its own.")
    return int(version)


def _migrate(db: sqlite3.Connection, url: str) -> None:
    db.execute("BEGIN IMMEDIATE")
    # Another process may have got there first.
    for migration in formats.pending(MIGRATIONS, _version(db, url), url):
        for statement in migration.split(";"):
            db.execute(statement)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    db.execute("COMMIT")
