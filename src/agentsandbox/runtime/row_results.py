"""How each row of a batch stands."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from agentsandbox.engine.unfinished import row_so_far
from agentsandbox.runtime.parking import row_around, waiting_steps
from agentsandbox.runtime.run import Run
from agentsandbox.values import fields_of, snapshot


class RowResults:
    """One dict for each row, in input order: its columns, `run_status`, `run_error`, its writes.

    A row's status is `succeeded`, `failed`, `waiting`, `stopped` (begun but not ended) or
    `pending` (not begun).
    """

    def __init__(self, run: Run) -> None:
        self._run, self._batch = run, run.machine.batch
        self._waiting = {row_around(step).index for step in waiting_steps(run)}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        assert self._run.rows is not None
        for index, row in enumerate(self._run.rows.as_given()):
            yield self._whole(index, row)

    def __getitem__(self, index: int) -> dict[str, Any]:
        assert self._run.rows is not None
        return self._whole(index, self._run.rows.given(index))

    def _whole(self, index: int, row: dict[str, Any]) -> dict[str, Any]:
        failure = self._batch and self._batch.failures.get(index)
        ending = {"run_status": self.status(index), "run_error": failure and failure.message}
        whole: dict[str, Any] = row | ending | snapshot(self._written(index)) | ending
        return whole

    def __len__(self) -> int:
        return len(self._run.rows or ())

    def columns(self) -> list[str]:
        assert self._run.batch
        columns = dict.fromkeys([*self._run.batch["columns"], "run_status", "run_error"])
        for index in range(len(self._batch.results) if self._batch else 0):
            columns.update(self._written(index))
        return list(columns)

    def counts(self) -> Counter[str]:
        """How many rows have each status."""
        return Counter(map(self.status, range(len(self))))

    def status(self, index: int) -> str:
        batch = self._batch
        if not batch or index >= len(batch.results):
            return "pending"
        if index in batch.failures:
            return "failed"
        if index in self._waiting:
            return "waiting"
        return "stopped" if index in batch.live or index in batch.abandoned else "succeeded"

    def _written(self, index: int) -> dict[str, Any]:
        batch = self._batch
        if not batch or index >= len(batch.results):
            return {}
        live = batch.live.get(index)
        result = row_so_far(live) if live else batch.results[index]
        fields = result if type(result) is dict else fields_of(result)
        return fields if fields is not None else {} if result is None else {"output": result}
