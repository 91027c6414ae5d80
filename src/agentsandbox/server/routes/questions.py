"""The inbox."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import Field

from agentsandbox.runtime.letters import Question, not_open, open_questions, read_questions
from agentsandbox.server.faults import Refusal
from agentsandbox.server.routes.results import RunResult, Wait, result_reply
from agentsandbox.server.routing import REVIEW, VIEW, Caller, Here, new_router
from agentsandbox.server.shapes import (
    Body,
    FormField,
    InPath,
    Limit,
    Offset,
    Shape,
    Text,
    form_of,
    reply,
)

router = new_router("questions")


@dataclass(frozen=True)
class OpenQuestion(Question):
    """With the `step` and the `run_id`, the route for one step gives the context that it sees."""

    form: tuple[FormField, ...] = ()


@dataclass
class QuestionPage(Shape):
    items: list[OpenQuestion]
    """It may have fewer than `limit`, or none, though more follow."""
    next: int | None
    """Give it as `after` for the next page."""
    total: int
    """In the whole store, whatever the filters."""


class AnswerRequest(Body):
    values: dict[str, Any] = Field(default_factory=dict)
    text: bool = False
    """Whether strings are as typed in a form or a shell, to be parsed by their declared types."""


class AnswersRequest(Body):
    answers: Annotated[dict[Text, dict[str, Any]], Field(max_length=1000)]
    """The values for each question, by its id."""
    text: bool = False


@dataclass
class Answered(Shape):
    answered: list[str]
    skipped: list[str]
    """Those that are not open."""


@router.get("/questions", response_model=QuestionPage, openapi_extra=VIEW)
async def list_questions(
    parts: Here,
    run_id: Text | None = None,
    name: Annotated[Text | None, Query(description="The pipeline's.")] = None,
    after: Offset = 0,
    limit: Limit = 100,
) -> Response:
    """The open ones, oldest first."""
    letters = await parts.store.questions(run_id=run_id, after=after, limit=limit + 1)
    following = letters[-2].cursor if letters[limit:] else None
    total = await parts.store.count_questions()

    def read() -> Response:
        found = (question for question, _ in read_questions(letters[:limit], strict=False))
        items = [_with_form(each) for each in found if name in (None, each.pipeline)]
        return reply(QuestionPage(items, following, total))

    return await parts.reader.in_thread(read)


@router.get("/questions/{question_id}", response_model=OpenQuestion, openapi_extra=VIEW)
async def get_question(parts: Here, question_id: InPath) -> Response:
    for question in await open_questions(parts.store, None, question_id):
        return reply(_with_form(question))
    raise _closed(404, question_id)


@router.post("/questions/{question_id}/answer", response_model=RunResult, openapi_extra=REVIEW)
async def answer_question(
    parts: Here, caller: Caller, question_id: InPath, body: AnswerRequest, wait: Wait = 0
) -> Response:
    """The token's name is recorded as who answered. Of two answers, the second gets 409."""
    for question in await open_questions(parts.store, None, question_id):
        answers = [(question, body.values)]
        if all(await parts.runs.answer_all(answers, by=caller.name, text=body.text)):
            parts.keeper.nudge(question.run_id)
            return await result_reply(parts, question.run_id, wait)
    raise _closed(409, question_id)


@router.post("/answers", response_model=Answered, openapi_extra=REVIEW)
async def answer_questions(parts: Here, caller: Caller, body: AnswersRequest) -> Response:
    """Records all, or none if any does not fit its question."""
    answers = [
        (question, values)
        for question_id, values in body.answers.items()
        for question in await open_questions(parts.store, None, question_id)
    ]
    sent = await parts.runs.answer_all(answers, by=caller.name, text=body.text)
    answered = {it.id: it.run_id for (it, _), counts in zip(answers, sent, strict=True) if counts}
    for run_id in set(answered.values()):
        parts.keeper.nudge(run_id)
    return reply(Answered(list(answered), [it for it in body.answers if it not in answered]))


def _with_form(question: Question) -> OpenQuestion:
    own = {name: getattr(question, name) for name in Question.__dataclass_fields__}
    return OpenQuestion(**own, form=tuple(form_of(question.field_specs)))


def _closed(status: int, question_id: str) -> Refusal:
    problem = not_open(question_id).problems[0]
    return Refusal(status, problem.cause, problem.remedy)
