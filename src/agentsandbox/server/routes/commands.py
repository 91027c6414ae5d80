"""What the command line needs of a server, beyond what the web page does."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from fastapi import Response
from pydantic import Field
from starlette.responses import JSONResponse

from agentsandbox.engine.events import Refused
from agentsandbox.modules.builtin.agent.conversations import Forgotten
from agentsandbox.runtime import clock, results
from agentsandbox.runtime.inspection.causes import causes_of
from agentsandbox.runtime.inspection.plain import result_as_json, run_as_json, shown
from agentsandbox.runtime.inspection.reports import Cause
from agentsandbox.runtime.letters import Question
from agentsandbox.server.routes.results import RunResult, Wait, at_rest
from agentsandbox.server.routing import ADMIN, REVIEW, RUN, VIEW, Here, new_router
from agentsandbox.server.shapes import Body, InPath, RunLine, Shape, Text, reply
from agentsandbox.stores import FINISHED

router = new_router("commands")

Finished = Literal["succeeded", "failed", "cancelled"]
Age = Annotated[float, Field(ge=0, le=10**10)]


@dataclass
class Outcome(RunResult):
    traceback: str = ""
    causes: list[Cause] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    signals: list[str] = field(default_factory=list)
    wake_at: float | None = None
    refusal: Refused | None = None
    now: float = 0
    """By the server's clock."""


class PruneRequest(Body):
    older_than: Age
    """Seconds since they finished."""
    name: Text | None = None
    statuses: list[Finished] = Field(default_factory=list)
    """By default all three."""
    dry_run: bool = False


class ForgetRequest(Body):
    older_than: Age
    """Seconds since they were last used."""
    name: Text | None = None
    conversation: Text | None = None
    dry_run: bool = False


class LookupRequest(Body):
    run_ids: list[Text]
    question_ids: list[Text]


@dataclass
class Closing(Shape):
    question_id: str
    kind: str
    """`answer` or `expiry`."""
    at: float
    by: str
    values: dict[str, Any]


class CompareRequest(Body):
    text: Text


@dataclass
class Comparison(Shape):
    revision: int
    """The latest."""
    same: bool


@router.get("/runs/{run_id}/outcome", response_model=Outcome, openapi_extra=VIEW)
async def get_outcome(parts: Here, run_id: InPath, wait: Wait = 0) -> Response:
    """The result, and why it stands so. A run that a server will take up counts as `running`."""
    if not (info := await at_rest(parts, run_id, wait)):
        return JSONResponse({"run_id": run_id, "status": "running", "context": {}, "errors": []})

    def read(result: results.RunResult) -> tuple[results.RunResult, dict[str, Any]]:
        return result, result_as_json(result, None if result.rows is None else result.rows.counts())

    result, data = await parts.reader.result(info, read)
    if result.errors:
        data["causes"] = await parts.reader.replayed(
            run_id, lambda history: shown(causes_of(result.errors, history))
        )
    for name in ("traceback", "questions", "signals", "wake_at", "refusal"):
        data[name] = shown(getattr(result, name))
    return JSONResponse(data | {"now": clock.now()})


@router.post("/prune", response_model=list[RunLine], openapi_extra=ADMIN)
async def prune_runs(parts: Here, body: PruneRequest) -> Response:
    """Deletes old finished runs, and lists them."""
    found = await parts.runs.prune(
        body.older_than, name=body.name, statuses=body.statuses or FINISHED, dry_run=body.dry_run
    )
    return JSONResponse([run_as_json(info) for info in found])


@router.post("/prune/conversations", response_model=list[Forgotten], openapi_extra=ADMIN)
async def prune_conversations(parts: Here, body: ForgetRequest) -> Response:
    """Deletes agents' idle conversations, and lists them."""
    return reply(await parts.runs.prune_conversations(**body.model_dump()))


@router.post("/answers/lookup", response_model=list[Closing], openapi_extra=REVIEW)
async def look_up_answers(parts: Here, body: LookupRequest) -> Response:
    """What has closed each of these questions, if it is of one of these runs."""
    found = await parts.runs.closings(body.run_ids, set(body.question_ids))
    return reply([Closing(key, it.kind, it.at, it.by, it.values) for key, it in found.items()])


@router.post("/pipelines/{name}/compare", response_model=Comparison, openapi_extra=RUN)
async def compare_text(parts: Here, name: InPath, body: CompareRequest) -> Response:
    """Whether the latest revision has this text, apart from the kind of its line ends."""
    latest = await parts.catalog.get(name)
    return reply(Comparison(latest.revision, _lines(latest.text) == _lines(body.text)))


def _lines(text: str) -> list[str]:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n").split("\n")
