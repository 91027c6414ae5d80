"""The queries that SQLite and PostgreSQL have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from agentsandbox.stores.base import Entry, Letter
from agentsandbox.stores.leasing import Filter, LeasingStore, Row


class SqlStore(LeasingStore):
    """In a query, `?` is a parameter, `{schema}` holds the tables and `{now}` is the clock."""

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
        # "+ 0" keeps the planner from walking every run in order, hoping for an early match.
        order = "key" if wanted.fingerprint is None else "key + 0"
        return await self._select(
            "SELECT key, id, name, fingerprint, status, created_at, updated_at, wake_at,"
            " CASE WHEN expires_at > {now} THEN owner END"
            f" FROM {{schema}}.runs WHERE {where} ORDER BY {order} DESC LIMIT ?",
            *values,
            _at_most(count),
        )

    async def questions(
        self, *, run_id: str | None = None, question_id: str | None = None
    ) -> list[Letter]:
        where, values = _where(("r.id = ?", run_id), ("q.id = ?", question_id))
        rows = await self._select(
            "SELECT r.id, q.id, q.data FROM {schema}.questions q"
            " JOIN {schema}.runs r ON r.key = q.run WHERE NOT EXISTS"
            " (SELECT 1 FROM {schema}.letters l WHERE l.run = q.run AND l.id = q.id)"
            f" AND {where} ORDER BY q.number",
            *values,
        )
        return [Letter(*row) for row in rows]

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
