"""The queries that SQLite and PostgreSQL have in common."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from agentsandbox.stores import owners
from agentsandbox.stores.base import Entry, Letter
from agentsandbox.stores.leasing import Filter, LeasingStore, Row, Tally

_OWNER = "CASE WHEN expires_at > {now} THEN owner END"
_ROWS = (
    f"SELECT key, id, name, fingerprint, status, created_at, updated_at, wake_at, {_OWNER}"
    " FROM {schema}.runs"
)
# SQLite uses a partial index only for a query that repeats its condition.
_UNFINISHED = "status <> 'succeeded' AND status <> 'failed' AND status <> 'cancelled'"
_UNANSWERED = "NOT EXISTS (SELECT 1 FROM {schema}.letters l WHERE l.run = q.run AND l.id = q.id)"


class SqlStore(LeasingStore):
    """In a query, `?` is a parameter, `{schema}` holds the tables and `{now}` is the clock."""

    _among: str
    """How to say that a key is among those of the subquery `{}`, and have each looked up."""
    _contains: str
    """How to say that the column `{}`, in lower case, contains a parameter."""

    @abstractmethod
    async def _select(self, query: str, *values: object) -> Sequence[Any]:
        """The rows that a query finds."""

    async def _list(self, wanted: Filter, before: int | None, count: int | None) -> Sequence[Row]:
        where, values = _where(
            ("id = ?", wanted.run_id),
            ("name = ?", wanted.name),
            ("fingerprint = ?", wanted.fingerprint),
            ("updated_at < ?", wanted.updated_before),
            ("key < ?", before),
        )
        if wanted.statuses:
            where += f" AND status IN ({', '.join('?' * len(wanted.statuses))})"
            values += wanted.statuses
        if wanted.search:
            where += f" AND ({self._contains.format('id')} OR {self._contains.format('name')})"
            values += [wanted.search] * 2
        # "+ 0" keeps the planner from walking every run in order, hoping for an early match.
        order = "key" if wanted.fingerprint is None else "key + 0"
        query = f"{_ROWS} WHERE {where} ORDER BY {order} DESC LIMIT ?"
        return await self._select(query, *values, _at_most(count))

    async def _due(self, count: int | None) -> Sequence[Row]:
        unread = self._among.format(
            "SELECT DISTINCT run FROM {schema}.unread"
            " WHERE (SELECT status FROM {schema}.runs WHERE key = run) = 'waiting' LIMIT ?"
        )
        return await self._select(
            f"{_ROWS} WHERE {_UNFINISHED} AND status = 'running' AND coalesce({_OWNER}, '') <> ?"
            f" UNION ALL {_ROWS} WHERE key {unread}"
            f" UNION ALL SELECT * FROM ({_ROWS} WHERE {_UNFINISHED} AND status = 'waiting'"
            " AND wake_at <= {now} ORDER BY wake_at LIMIT ?) AS timers",
            owners.this_process(),
            _at_most(count),
            _at_most(count),
        )

    async def _tally(self, since: float | None) -> Sequence[Tally]:
        # Keys rise with time, so a period is a range of them, and needs no index of its own.
        return await self._select(
            f"SELECT name, status, {_OWNER}, count(*) FROM {{schema}}.runs"
            f" WHERE {_UNFINISHED} GROUP BY 1, 2, 3"
            " UNION ALL SELECT name, status, NULL, count(*) FROM {schema}.runs WHERE key >"
            " coalesce((SELECT key FROM {schema}.runs WHERE created_at < ?"
            f" ORDER BY key DESC LIMIT 1), 0) AND NOT ({_UNFINISHED}) GROUP BY 1, 2",
            math.inf if since is None else since,
        )

    async def questions(
        self,
        *,
        run_id: str | None = None,
        question_id: str | None = None,
        after: int = 0,
        limit: int | None = None,
    ) -> list[Letter]:
        where, values = _where(("r.id = ?", run_id), ("q.id = ?", question_id))
        number = "q.number + 0" if values else "q.number"
        rows = await self._select(
            "SELECT r.id, q.id, q.data, q.number FROM {schema}.questions q"
            f" JOIN {{schema}}.runs r ON r.key = q.run WHERE {_UNANSWERED}"
            f" AND {where} AND {number} > ? ORDER BY {number} LIMIT ?",
            *values,
            _at_most(after),
            _at_most(limit),
        )
        return [Letter(*row) for row in rows]

    async def count_questions(self) -> int:
        rows = await self._select(
            f"SELECT count(*) FROM {{schema}}.questions q WHERE {_UNANSWERED}"
        )
        return rows[0][0] if rows else 0

    async def recall(self, key: str) -> bytes | None:
        query = "SELECT data FROM {schema}.memos WHERE key = ? AND expires_at > {now}"
        rows = await self._select(query, key)
        return rows[0][0] if rows else None

    async def _entries(self, low: str, high: str, limit: int | None) -> list[Entry]:
        rows = await self._select(
            "SELECT key, version, data FROM {schema}.entries"
            " WHERE key >= ? AND key < ? ORDER BY key LIMIT ?",
            low,
            high,
            _at_most(limit),
        )
        return [Entry(*row) for row in rows]


def _at_most(limit: int | None) -> int:
    return 2**62 if limit is None else max(0, min(limit, 2**62))


def _where(*conditions: tuple[str, object]) -> tuple[str, list[object]]:
    """Joins the conditions that have a value."""
    given = {condition: value for condition, value in conditions if value is not None}
    return " AND ".join(given) or "TRUE", list(given.values())
