"""What can be done with the runs in a store without executing any."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from agentsandbox.errors import (
    AgentSandboxError,
    DataError,
    InputError,
    Problem,
    StoreError,
    did_you_mean,
)
from agentsandbox.profiling.reports import PipelineProfile, Profile
from agentsandbox.runtime import clock, letters
from agentsandbox.runtime.claims import find_run, read_history
from agentsandbox.runtime.history import History
from agentsandbox.runtime.inspection.reports import Cause, RunReport, StepStatus
from agentsandbox.runtime.letters import Message, Question
from agentsandbox.runtime.results import RunResult
from agentsandbox.stores import FINISHED, RunInfo, Status, Store, open_store

if TYPE_CHECKING:
    from agentsandbox.modules.builtin.agent.conversations import Forgotten


class StoredRuns:
    """The part of `Runs` that reads the store, posts to it and prunes it. It imports no module."""

    def __init__(self, store: str | Store | None = None) -> None:
        self.store = open_store(store) if store is None or isinstance(store, str) else store

    async def find(
        self,
        *,
        name: str | None = None,
        statuses: Collection[Status] = (),
        search: str = "",
        before: int | None = None,
        limit: int | None = None,
    ) -> list[RunInfo]:
        """The runs that match, newest first. `name` is the pipeline's.

        `search` is a part of the run's id or of that name. For the next page, give the last
        run's `cursor` as `before`.
        """
        return await self.store.runs(
            name=name, statuses=statuses, search=search, before=before, limit=limit
        )

    async def is_over_budget(self, info: RunInfo) -> bool:
        """Whether a budget has stopped the run, which is then `partial` as after a limit."""
        if info.status != "partial" or not (records := await self.store.read(info.id)):
            return False
        try:
            return History(info.id, records).ends_in_refusal()
        except (StoreError, DataError):
            # A run is listed even if its key, or the class of one of its values, is missing.
            return False

    async def show(
        self,
        run_id: str,
        *,
        step: str | None = None,
        row: int | None = None,
        key: Any = None,
        statuses: Collection[StepStatus] = (),
        limit: int | None = 1000,
    ) -> RunReport:
        """A run, live or not, with the steps that match. It imports and runs no module.

        `step` is a path or a node's id; if it means one step, the report has the context as that
        saw it. `row`, counted from 1, or `key` chooses a row of a batch.
        """
        from agentsandbox.runtime.inspection.showing import Filters, report_of

        info, history = await find_run(self.store, run_id), await read_history(self.store, run_id)
        report = report_of(info, history, Filters(step, row, key, statuses, limit))
        # The journal does not yet know of an answer that no process has acted on.
        report.questions = report.questions and await letters.open_questions(self.store, run_id)
        return report

    async def profile(self, run_id: str, *, limit: int | None = 2000) -> Profile:
        """Where a run's time went, live or not. `limit` bounds its `steps`, and nothing else."""
        from agentsandbox.profiling.profiles import profile_of

        info, history = await find_run(self.store, run_id), await read_history(self.store, run_id)
        return profile_of(info, history, clock.now(), limit)

    async def profile_pipeline(self, name: str, *, last: int | None = 20) -> PipelineProfile:
        """Success rates and durations for each node, over the pipeline's last finished runs."""
        from agentsandbox.profiling.profiles import RunsProfiler

        if not (found := await self.find(name=name, statuses=FINISHED, limit=last)):
            raise none_finished(name, self.store.url, await self.find(statuses=FINISHED, limit=200))
        profiler = RunsProfiler(name)
        for info in found:
            # It may have been pruned since it was listed.
            if records := await self.store.read(info.id):
                profiler.add(info, History(info.id, records))
        return profiler.profile()

    async def summary(self, result: RunResult) -> tuple[Counter[str] | None, list[Cause]]:
        """How many of a batch's rows have each status, and the result's errors by cause."""
        counts = None if result.rows is None else result.rows.counts()
        if not result.errors:
            return counts, []
        from agentsandbox.runtime.inspection.causes import causes_of

        # The journal only adds attempts and keys, so the errors are worth showing without it.
        with suppress(AgentSandboxError):
            return counts, causes_of(result.errors, await read_history(self.store, result.run_id))
        return counts, causes_of(result.errors)

    async def inbox(self, run_id: str | None = None) -> list[Question]:
        """The open questions, oldest first."""
        if run_id is not None:
            await find_run(self.store, run_id)
        return await letters.open_questions(self.store, run_id)

    async def question(self, question_id: str) -> Question | None:
        """None unless it is open."""
        return next(iter(await letters.open_questions(self.store, None, question_id)), None)

    async def closings(
        self, run_ids: Collection[str], question_ids: Collection[str]
    ) -> dict[str, Message]:
        """The answer or the expiry of each of these questions that one of these runs has had."""
        mail = await self.store.mail(dict.fromkeys(run_ids, 0)) if run_ids else []
        return {letter.id: Message.of(letter) for letter in mail if letter.id in question_ids}

    async def answer(
        self,
        question_id: str,
        values: Mapping[str, Any] | None = None,
        *,
        by: str | None = None,
        text: bool = False,
    ) -> Question:
        """Checks and records an answer. Raises `InputError` if the question is not open.

        A run that is live goes on by itself; for any other, call `carry_on`.
        """
        return await letters.post_answer(self.store, question_id, values or {}, by, text)

    async def answer_all(
        self,
        answers: Sequence[tuple[Question, Mapping[str, Any]]],
        *,
        by: str | None = None,
        text: bool = False,
    ) -> list[bool]:
        """Records all, or none if any is not valid. False stands for one that came second."""
        return await letters.post_answers(self.store, answers, by, text)

    async def signal(
        self,
        run_id: str,
        name: str,
        values: Mapping[str, Any] | None = None,
        *,
        by: str | None = None,
        text: bool = False,
    ) -> None:
        """Sends a signal, which is kept until a step waits for it. See `answer`."""
        info = await find_run(self.store, run_id)
        if info.status in FINISHED:
            cause = f'run "{run_id}" has finished ({info.status}), so no signal can reach it.'
            raise InputError(Problem(cause, "Check the run's id."))
        await letters.post_signal(self.store, run_id, name, values or {}, by, text)

    async def prune(
        self,
        older_than: float,
        *,
        name: str | None = None,
        statuses: Collection[Status] = FINISHED,
        dry_run: bool = False,
    ) -> list[RunInfo]:
        """Deletes the runs that finished more than `older_than` seconds ago, and returns them."""
        if not statuses or not FINISHED.issuperset(statuses):
            remedy = "Choose among succeeded, failed and cancelled, or cancel the run first."
            raise InputError(Problem("only finished runs can be pruned.", remedy))
        before = clock.now() - older_than
        found = await self.store.runs(name=name, statuses=statuses, updated_before=before)
        ids = [info.id for info in found]
        gone = set(ids if dry_run else await self.store.delete(ids))
        return [info for info in found if info.id in gone]

    async def prune_conversations(
        self,
        older_than: float,
        *,
        name: str | None = None,
        conversation: str | int | None = None,
        dry_run: bool = False,
    ) -> "list[Forgotten]":
        """Deletes the conversations of agents that have been idle for `older_than` seconds.

        `name` is the pipeline's, and `conversation` chooses one of its conversations by id.
        """
        from agentsandbox.modules.builtin.agent.conversations import prune

        if conversation is not None and name is None:
            remedy = "Also give the pipeline's name."
            raise InputError(Problem("a conversation's id holds only in one pipeline.", remedy))
        chosen = None if conversation is None else str(conversation)
        return await prune(self.store, older_than, name, chosen, dry_run)


def none_finished(name: str, where: str, others: Sequence[RunInfo]) -> InputError:
    names = sorted({info.name for info in others})
    cause = f'no run of a pipeline named "{name}" has finished in {where}.'
    remedy = did_you_mean(name, names, "Give the name that its runs are listed under.")
    return InputError(Problem(cause, remedy))
