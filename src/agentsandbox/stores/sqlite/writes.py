"""The changes to the database. Each function runs inside a transaction."""

import time
from collections.abc import Collection, Iterable, Sequence
from sqlite3 import Connection

from agentsandbox.stores import owners
from agentsandbox.stores.base import FINISHED, Commit, Lease, Letter
from agentsandbox.stores.formats import pack
from agentsandbox.stores.leasing import Holder

_OF_RUN = "place BETWEEN key << 32 AND (key << 32) + 0xFFFFFFFF"
_SIZE = f"ifnull((SELECT max(place) FROM chunks WHERE {_OF_RUN}) & 0xFFFFFFFF, 0)"
_HELD = f"FROM runs WHERE key = ? AND epoch = ? AND owner IS NOT NULL AND {_SIZE} = ?"

# A stale lease gives no data, and the row is ignored. INSERT ... SELECT would be twice as slow,
# since it goes through a temporary table.
APPEND = f"INSERT OR IGNORE INTO chunks VALUES (?, (SELECT ? {_HELD}))"
"""Takes the chunk's place, the chunk, and the lease's key, epoch and size."""


def commit(db: Connection, commits: Sequence[Commit], seconds: float) -> list[int | None]:
    """The key of each run, or None where the commit is refused."""
    now, owner = time.time(), owners.this_process()
    execute = db.cursor().execute
    keys: list[int | None] = []
    for each in commits:
        lease, records = each.lease, each.records
        key = lease.key
        if each.create:
            made = execute(
                "INSERT INTO runs VALUES (NULL, ?, ?, ?, 'running', ?, ?, NULL, 1, ?, ?)"
                " ON CONFLICT (id) DO NOTHING",
                (lease.run_id, *each.create, now, now, owner, now + seconds),
            )
            key = made.rowcount and made.lastrowid
            if key and records:
                place = (key << 32) + len(records)
                execute("INSERT INTO chunks VALUES (?, ?)", (place, pack(records)))
        elif records:
            place, chunk = ((key or 0) << 32) + lease.size + len(records), pack(records)
            key = execute(APPEND, (place, chunk, key, lease.epoch, lease.size)).rowcount and key
        elif not execute(f"SELECT 1 {_HELD}", (key, lease.epoch, lease.size)).fetchall():
            key = None
        keys.append(key or None)
        if key and (each.asked or each.closed):
            _ask(db, key, each)
        if key and each.release:
            execute(
                "UPDATE runs SET status = ?, wake_at = ?, updated_at = ?, owner = NULL"
                " WHERE key = ?",
                (each.release, each.wake_at, now, key),
            )
            if each.seen:
                execute("DELETE FROM unread WHERE run = ? AND number <= ?", (key, each.seen))
    return keys


def _ask(db: Connection, key: int, commit: Commit) -> None:
    db.executemany(
        "INSERT INTO questions (run, id, data) VALUES (?, ?, ?)"
        " ON CONFLICT (id) DO UPDATE SET run = excluded.run, data = excluded.data",
        [(key, *question) for question in commit.asked],
    )
    db.executemany(
        "DELETE FROM questions WHERE id = ? AND run = ?", [(id_, key) for id_ in commit.closed]
    )


def take(db: Connection, run_id: str, dead_owner: str, seconds: float) -> Lease | Holder | None:
    query = f"SELECT key, epoch, owner, expires_at, {_SIZE} FROM runs WHERE id = ?"
    row, now = db.execute(query, (run_id,)).fetchone(), time.time()
    if row is None:
        return None
    key, epoch, owner, expires_at, size = row
    if owner and owner != dead_owner and expires_at > now:
        return Holder(owner, expires_at - now)
    db.execute(
        "UPDATE runs SET status = 'running', wake_at = NULL, epoch = epoch + 1, updated_at = ?,"
        " owner = ?, expires_at = ? WHERE key = ?",
        (now, owners.this_process(), now + seconds, key),
    )
    return Lease(run_id, epoch + 1, size, key)


def renew(db: Connection, leases: Collection[Lease], seconds: float) -> list[Lease]:
    update = "UPDATE runs SET expires_at = ? WHERE key = ? AND epoch = ?"
    until = time.time() + seconds
    return [
        lease
        for lease in leases
        if lease.epoch and not db.execute(update, (until, lease.key, lease.epoch)).rowcount
    ]


def delete(db: Connection, run_id: str) -> bool:
    row = db.execute("SELECT key, status FROM runs WHERE id = ?", (run_id,)).fetchone()
    if row is None or row[1] not in FINISHED:
        return False
    key = row[0]
    db.execute("DELETE FROM chunks WHERE place >= ? AND place < ?", (key << 32, (key + 1) << 32))
    db.execute("DELETE FROM letters WHERE run = ?", (key,))
    db.execute("DELETE FROM questions WHERE run = ?", (key,))
    db.execute("DELETE FROM unread WHERE run = ?", (key,))
    db.execute("DELETE FROM runs WHERE key = ?", (key,))
    return True


def post(db: Connection, letter: Letter) -> bool:
    posted = db.execute(
        "INSERT INTO letters"
        " SELECT key, ifnull((SELECT max(number) FROM letters WHERE run = key), 0) + 1, ?, ?"
        " FROM runs WHERE id = ? ON CONFLICT (run, id) DO NOTHING",
        (letter.id, letter.data, letter.run_id),
    )
    if posted.rowcount:
        mark = "INSERT INTO unread SELECT run, number FROM letters WHERE rowid = ?"
        db.execute(mark, (posted.lastrowid,))
    return posted.rowcount > 0


def remember(db: Connection, memos: Iterable[tuple[str, bytes, float]]) -> None:
    now = time.time()
    db.execute("DELETE FROM memos WHERE expires_at <= ?", (now,))
    rows = [(key, now + seconds, data) for key, data, seconds in memos]
    db.executemany("REPLACE INTO memos VALUES (?, ?, ?)", rows)


def put(db: Connection, key: str, data: bytes | None, version: int) -> bool:
    found = db.execute("SELECT version FROM entries WHERE key = ?", (key,)).fetchone()
    if version != (found[0] if found else 0):
        return False
    if data is None:
        db.execute("DELETE FROM entries WHERE key = ?", (key,))
    else:
        db.execute("REPLACE INTO entries (key, data) VALUES (?, ?)", (key, data))
    return True
