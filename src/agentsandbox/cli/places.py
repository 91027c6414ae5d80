"""Where a command finds its runs: in a store, or at a server. Each command is written once."""

import os
from collections import Counter
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self

import click

from agentsandbox.cli.hints import Hints
from agentsandbox.cli.options import ONLY_LOCAL, SERVER
from agentsandbox.observe.events import RunEvent
from agentsandbox.profiling.reports import PipelineProfile, Profile
from agentsandbox.runs import Runs
from agentsandbox.runtime.handle import Progress
from agentsandbox.runtime.inspection.reports import Cause, RunReport, StepStatus
from agentsandbox.runtime.letters import Message, Question
from agentsandbox.runtime.results import RunResult
from agentsandbox.stores import RunInfo, Status

if TYPE_CHECKING:
    from agentsandbox.modules.builtin.agent.conversations import Forgotten

Values = Mapping[str, Any]


class Followed(Protocol):
    """What the commands use of a `RunHandle`."""

    run_id: str

    @property
    def done(self) -> bool: ...
    def events(self) -> AsyncIterator[RunEvent]: ...
    def progress(self) -> Progress: ...
    async def wait(self) -> RunResult: ...
    async def interrupt(self) -> RunResult: ...


class Kept(Protocol):
    @property
    def url(self) -> str: ...
    @property
    def durable(self) -> bool: ...


class Move(Protocol):
    async def __call__(
        self, run_id: str, *, pipeline: str | None, wait: bool, out: str | None, budget: Values
    ) -> Followed: ...


class Place(Protocol):
    """What the commands use of `Runs`."""

    @property
    def store(self) -> Kept: ...
    @property
    def resume(self) -> Move: ...
    @property
    def retry(self) -> Move: ...
    async def fork(
        self,
        run_id: str,
        step: str,
        values: Values,
        *,
        row: int | None,
        key: Any,
        text: bool,
        new_run_id: str | None,
        pipeline: str | None,
        wait: bool,
        out: str | None,
        budget: Values,
    ) -> Followed: ...
    async def carry_on(
        self, run_id: str, *, wait: bool, out: str | None = ...
    ) -> Followed | None: ...
    async def cancel(self, run_id: str) -> RunResult: ...
    async def summary(self, result: RunResult) -> tuple[Counter[str] | None, list[Cause]]: ...
    async def find(
        self,
        *,
        name: str | None = ...,
        statuses: Collection[Status] = ...,
        search: str = ...,
        limit: int | None = ...,
    ) -> list[RunInfo]: ...
    async def is_over_budget(self, info: RunInfo) -> bool: ...
    async def show(
        self,
        run_id: str,
        *,
        step: str | None,
        row: int | None,
        key: Any,
        statuses: Collection[StepStatus],
        limit: int | None,
    ) -> RunReport: ...
    async def profile(self, run_id: str) -> Profile: ...
    async def profile_pipeline(self, name: str, *, last: int) -> PipelineProfile: ...
    async def prune(
        self, older_than: float, *, name: str | None, statuses: Collection[Status], dry_run: bool
    ) -> list[RunInfo]: ...
    async def prune_conversations(
        self, older_than: float, *, name: str | None, conversation: str | None, dry_run: bool
    ) -> "list[Forgotten]": ...
    async def inbox(self, run_id: str | None = ...) -> list[Question]: ...
    async def question(self, question_id: str) -> Question | None: ...
    async def closings(
        self, run_ids: Collection[str], question_ids: Collection[str]
    ) -> dict[str, Message]: ...
    async def answer(
        self, question_id: str, values: Values, *, by: str | None = ..., text: bool
    ) -> Question: ...
    async def answer_all(
        self, answers: Sequence[tuple[Question, Values]], *, by: str | None
    ) -> list[bool]: ...
    async def signal(
        self, run_id: str, name: str, values: Values, *, by: str | None, text: bool
    ) -> None: ...
    async def close(self) -> None: ...
    async def __aenter__(self) -> Self: ...
    async def __aexit__(self, *error: object) -> None: ...


def open_place(store: str | None) -> tuple[Place, Hints]:
    """`store` is what --store gave."""
    if server := chosen_server(store):
        from agentsandbox.client.runs import RemoteRuns

        remote = RemoteRuns(server)
        return remote, Hints(server=remote.store.url)
    runs = Runs(store)
    return runs, Hints(store, runs.store.durable)


def chosen_server(store: str | None = None) -> str | None:
    """An option overrides the variables, and the server's variable overrides the store's."""
    context = click.get_current_context()
    given = context.meta.get(SERVER)
    if store is not None and given:
        raise click.UsageError("--store and --server do not go together. A server has its own.")
    server: str | None = None if store is not None else given or os.environ.get(SERVER) or None
    if server and context.params.get("by") is not None:
        raise click.UsageError("--by does not go with a server, which records your token's name.")
    if server and (option := context.meta.get(ONLY_LOCAL)):
        raise click.UsageError(f"{option} does not go with a server, which executes the run.")
    return server
