"""`Runs`, for the runs of a server. The server executes them, and a handle only follows."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from agentsandbox.client.api import path_of
from agentsandbox.client.faults import Conflict, NotFound
from agentsandbox.client.handle import RemoteHandle, outcome_of
from agentsandbox.client.pipelines import Pipelines
from agentsandbox.client.stored_runs import RemoteStoredRuns
from agentsandbox.errors import InputError, OtherRun, Problem, RunBusy
from agentsandbox.runtime.batches import (
    later_out_path,
    out_path,
    refuse_look_alike,
    refuse_to_overwrite,
)
from agentsandbox.runtime.results import RunResult
from agentsandbox.values import to_json
from agentsandbox.values.numerals import DateOrder

Budget = Mapping[str, Any] | None


class RemoteRuns(RemoteStoredRuns):
    """A `pipeline` to move to is the run's own at its latest revision, by its name or its file."""

    async def start(
        self,
        name: str,
        given: Mapping[str, Any] | None,
        texts: Mapping[str, str],
        *,
        run_id: str | None,
        wait: bool,
    ) -> RemoteHandle:
        """With no input at all, a stored run goes on whatever its input was."""
        before = await self._stored(run_id)
        if run_id and before and given is None and before["name"] == name:
            return await self.resume(run_id, wait=wait)
        body = {"input": dict(given or {}), "texts": dict(texts), "run_id": run_id}
        started = await self._begin(path_of("pipelines", name, "runs"), body, run_id, {})
        return RemoteHandle(self.api, started, before, False, wait, None)

    async def start_each(
        self,
        name: str,
        rows: str,
        *,
        key: str | None,
        input: Mapping[str, Any],
        run_id: str | None,
        limit: int | None,
        out: str | None,
        encoding: str,
        date_order: DateOrder | None,
        wait: bool,
    ) -> RemoteHandle:
        from agentsandbox.tables.disk import check_readable
        from agentsandbox.tables.table import format_of

        source, out = Path(rows), out_path(out)
        refuse_to_overwrite(source, out)
        check_readable(source)
        before, kind = await self._stored(run_id), format_of(source, None)
        query = {"format": kind, "encoding": encoding, "key": key, "limit": limit, "run_id": run_id}
        query |= {"date_order": date_order, "input": json.dumps(to_json(dict(input)))}
        try:
            with source.open("rb") as file:
                path = path_of("pipelines", name, "batches")
                started = await self._begin(path, file, run_id, query)
        except InputError as error:
            uploaded = f"rows.{kind}"
            error.problems = tuple(
                replace(it, file=rows) if it.file == uploaded else it for it in error.problems
            )
            raise
        return RemoteHandle(self.api, started, before, True, wait, out)

    async def resume(
        self,
        run_id: str,
        *,
        pipeline: str | None = None,
        wait: bool | None = None,
        out: str | None = None,
        budget: Budget = None,
    ) -> RemoteHandle:
        """A run that is going on is followed."""
        before = await self._state(run_id)
        out = _later_out(out, before)
        body = await self._move(before["name"], pipeline, budget)
        try:
            await self.api.post(path_of("runs", run_id, "resume"), body)
        except RunBusy:
            if pipeline or budget:
                raise
        return self._handle(run_id, before, wait, out)

    async def retry(
        self,
        run_id: str,
        *,
        pipeline: str | None = None,
        wait: bool | None = None,
        out: str | None = None,
        budget: Budget = None,
    ) -> RemoteHandle:
        before = await self._state(run_id)
        out = _later_out(out, before)
        body = await self._move(before["name"], pipeline, budget)
        await self.api.post(path_of("runs", run_id, "retry"), body)
        return self._handle(run_id, before, wait, out)

    async def fork(
        self,
        run_id: str,
        step: str,
        values: Mapping[str, Any] | None = None,
        *,
        row: int | None = None,
        key: Any = None,
        text: bool = False,
        new_run_id: str | None = None,
        pipeline: str | None = None,
        wait: bool | None = None,
        out: str | None = None,
        budget: Budget = None,
    ) -> RemoteHandle:
        before = await self._state(run_id)
        out = _later_out(out, before)
        body = await self._move(before["name"], pipeline, budget)
        body |= {"step": step, "values": dict(values or {}), "row": row, "key": key}
        body |= {"text": text, "run_id": new_run_id}
        forked = (await self.api.post(path_of("runs", run_id, "fork"), body))["run_id"]
        # Its events are heard from their start, and so its steps are counted from there.
        state: dict[str, Any] = await self._state(forked) | {"event_id": None, "nodes": {}}
        return self._handle(forked, state, wait, out)

    async def cancel(self, run_id: str) -> RunResult:
        return outcome_of(await self.api.post(path_of("runs", run_id, "cancel")))

    async def carry_on(
        self, run_id: str, *, wait: bool | None = None, out: str | None = None
    ) -> RemoteHandle:
        """The server does that by itself, so a token that may only answer is enough."""
        before = self._before.pop(run_id, None) or await self._state(run_id)
        return self._handle(run_id, before, wait, _later_out(out, before))

    async def _stored(self, run_id: str | None) -> dict[str, Any]:
        with suppress(NotFound):
            return await self._state(run_id) if run_id else {}
        return {}

    async def _begin(self, path: str, body: Any, run_id: str | None, query: dict[str, Any]) -> str:
        try:
            return str((await self.api.post(path, body, **query, go_on=True))["run_id"])
        except Conflict as error:
            if run_id is None:
                raise
            other = OtherRun(run_id, "")
            other.problems = error.problems
            raise other from None

    async def _move(self, name: str, pipeline: str | None, budget: Budget) -> dict[str, Any]:
        revision = None
        if pipeline is not None:
            served, revision = await Pipelines(self.api).find(pipeline)
            if served != name:
                cause = f'on a server, a run of "{name}" cannot move to "{served}".'
                raise InputError(Problem(cause, f'Push the edit as a revision of "{name}".'))
        return {"revision": revision, "budget": dict(budget) if budget else None}

    def _handle(
        self, run_id: str, before: dict[str, Any], wait: bool | None, out: str | None
    ) -> RemoteHandle:
        is_batch = bool(before["batch"])
        return RemoteHandle(self.api, run_id, before, is_batch, bool(wait), out)


def _later_out(out: str | None, state: dict[str, Any]) -> str | None:
    """A server does not know which file was uploaded to it, and an older one names no columns."""
    if (path := later_out_path(out)) and state["batch"]:
        refuse_look_alike(state["batch"].get("columns", ()), out)
    return path
