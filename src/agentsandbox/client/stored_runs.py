"""`StoredRuns`, for the runs of a server."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from agentsandbox.client.api import Api, path_of
from agentsandbox.client.faults import NotFound
from agentsandbox.client.handle import Outcome
from agentsandbox.client.shapes import info_fields, revive, run_infos
from agentsandbox.errors import AgentSandboxError
from agentsandbox.profiling.reports import PipelineProfile, Profile
from agentsandbox.runtime.inspection.reports import Cause, RunReport, StepStatus
from agentsandbox.runtime.letters import Message, Question, not_open
from agentsandbox.runtime.results import RunResult
from agentsandbox.stored_runs import none_finished
from agentsandbox.stores import FINISHED, RunInfo, Status

if TYPE_CHECKING:
    from agentsandbox.modules.builtin.agent.conversations import Forgotten

_PAGE = 1000
_MOST_STEPS = 100_000


class RemoteStoredRuns:
    """The server records its token's name with what is sent, so `by` is not used."""

    def __init__(self, url: str) -> None:
        self.api = Api(url)
        self.store = self.api.address
        self._before: dict[str, dict[str, Any]] = {}
        """How each run stood before it was sent something, which the server acts on at once."""

    async def find(
        self,
        *,
        name: str | None = None,
        statuses: Collection[Status] = (),
        search: str = "",
        limit: int | None = None,
    ) -> list[RunInfo]:
        found: list[RunInfo] = []
        query = {"name": name, "status": list(statuses), "search": search or None}
        async for page in self.api.pages(
            "runs", "before", **query, limit=min(limit or _PAGE, _PAGE)
        ):
            found += run_infos(page)
            if limit and len(found) >= limit:
                break
        return found[:limit]

    async def is_over_budget(self, info: RunInfo) -> bool:
        # A run is listed even if the server cannot read it.
        with suppress(AgentSandboxError):
            if info.status == "partial":
                return bool((await self.api.get(path_of("runs", info.id)))["refusal"])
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
        most = _MOST_STEPS if limit is None else min(limit, _MOST_STEPS)
        query = {"step": step, "row": row, "key": key, "status": list(statuses), "limit": most}
        data = await self.api.get(path_of("runs", run_id, "report"), **query)
        report: RunReport = revive(RunReport, data | {"info": info_fields(data)})
        return report

    async def profile(self, run_id: str) -> Profile:
        found: Profile = revive(Profile, await self.api.get(path_of("runs", run_id, "profile")))
        return found

    async def profile_pipeline(self, name: str, *, last: int | None = 20) -> PipelineProfile:
        data = await self.api.get(path_of("pipelines", name, "profile"), last=last)
        if not data["runs"]:
            raise none_finished(name, self.store.url, await self.find(statuses=FINISHED, limit=200))
        found: PipelineProfile = revive(PipelineProfile, data)
        return found

    async def summary(self, result: RunResult) -> tuple[Counter[str] | None, list[Cause]]:
        assert isinstance(result, Outcome)
        return result.counts, result.causes

    async def inbox(self, run_id: str | None = None) -> list[Question]:
        pages = self.api.pages("questions", "after", run_id=run_id, limit=_PAGE)
        found = [revive(Question, each) async for page in pages for each in page]
        if run_id is not None and not found:
            # Raises if there is no such run.
            await self._state(run_id)
        return found

    async def question(self, question_id: str) -> Question | None:
        found: Question | None = None
        with suppress(NotFound):
            found = revive(Question, await self.api.get(path_of("questions", question_id)))
        return found

    async def closings(
        self, run_ids: Collection[str], question_ids: Collection[str]
    ) -> dict[str, Message]:
        body = {"run_ids": list(run_ids), "question_ids": list(question_ids)}
        found = await self.api.post("answers/lookup", body)
        return {each["question_id"]: revive(Message, each) for each in found}

    async def answer(
        self,
        question_id: str,
        values: Mapping[str, Any] | None = None,
        *,
        by: str | None = None,
        text: bool = False,
    ) -> Question:
        question = await self.question(question_id)
        if question and all(await self.answer_all([(question, values or {})], text=text)):
            return question
        raise not_open(question_id)

    async def answer_all(
        self,
        answers: Sequence[tuple[Question, Mapping[str, Any]]],
        *,
        by: str | None = None,
        text: bool = False,
    ) -> list[bool]:
        for run_id in {question.run_id for question, _ in answers}:
            self._before[run_id] = await self._state(run_id)
        answered = set()
        for start in range(0, len(answers), _PAGE):
            some = {it.id: dict(values) for it, values in answers[start : start + _PAGE]}
            reply = await self.api.post("answers", {"answers": some, "text": text})
            answered.update(reply["answered"])
        return [question.id in answered for question, _ in answers]

    async def signal(
        self,
        run_id: str,
        name: str,
        values: Mapping[str, Any] | None = None,
        *,
        by: str | None = None,
        text: bool = False,
    ) -> None:
        self._before[run_id] = await self._state(run_id)
        body = {"name": name, "values": dict(values or {}), "text": text}
        await self.api.post(path_of("runs", run_id, "signals"), body)

    async def prune(
        self,
        older_than: float,
        *,
        name: str | None = None,
        statuses: Collection[Status] = FINISHED,
        dry_run: bool = False,
    ) -> list[RunInfo]:
        body = {"older_than": older_than, "name": name, "statuses": list(statuses)}
        return run_infos(await self.api.post("prune", body | {"dry_run": dry_run}))

    async def prune_conversations(
        self, older_than: float, *, name: str | None, conversation: str | None, dry_run: bool
    ) -> "list[Forgotten]":
        from agentsandbox.modules.builtin.agent.conversations import Forgotten

        body = {"older_than": older_than, "name": name, "conversation": conversation}
        gone = await self.api.post("prune/conversations", body | {"dry_run": dry_run})
        return [revive(Forgotten, each) for each in gone]

    async def close(self) -> None:
        """Each request has a connection to itself, so nothing is held."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def _state(self, run_id: str) -> dict[str, Any]:
        state = await self.api.get(path_of("runs", run_id))
        return {name: state[name] for name in ("name", "status", "batch", "nodes", "event_id")}
