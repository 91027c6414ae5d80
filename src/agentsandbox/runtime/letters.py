"""Questions, and what is sent to a run from outside. Both are stored formats."""

import getpass
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from agentsandbox.definition import InputSpec, parse_scalar
from agentsandbox.errors import DataError, InputError, Problem
from agentsandbox.modules.waits import check_answer, fields_spec
from agentsandbox.runtime import clock
from agentsandbox.runtime.encryption import decrypted_records, key_for_marked
from agentsandbox.runtime.keys import Key, MissingKey, decrypted, key_of
from agentsandbox.runtime.sealing import seal, unseal
from agentsandbox.stores import Letter, Store
from agentsandbox.values import decode, encode, snapshot

_logger = logging.getLogger("agentsandbox.run")


@dataclass(frozen=True, slots=True)
class Question:
    """What one step, in one pass of one item, asks a person. Times are seconds since the epoch."""

    id: str
    run_id: str
    pipeline: str
    step: str
    ask: str
    fields: dict[str, Any]
    """As the pipeline declares them."""
    asked_at: float
    expires_at: float | None = None
    row: int | None = None
    """In a batch, counted from 1."""
    key: Any = None
    """That row's key, if the batch has one."""

    @property
    def field_specs(self) -> dict[str, InputSpec]:
        """Each field's `type`, `default`, `choices`, `description` and whether it is `required`."""
        return fields_spec(self.fields).inputs

    def pack(self) -> tuple[str, bytes]:
        return self.id, seal(encode(asdict(self)))


@dataclass(frozen=True, slots=True)
class Message:
    kind: Literal["answer", "signal", "expiry", "cancel"]
    at: float
    by: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    name: str = ""
    """A signal's."""
    text: bool = False
    """Whether its values are yet to be parsed by their declared types."""

    def letter(self, run_id: str, letter_id: str | None = None, key: Key | None = None) -> Letter:
        """An answer and an expiry take their question's id, so only the first of them counts.

        `key` is one that the run has used, since its owner may have no other.
        """
        data = seal(encode(asdict(self)))
        return Letter(run_id, letter_id or new_token(self.kind), key.encrypt(data) if key else data)

    @classmethod
    def of(cls, letter: Letter) -> "Message":
        return cls(**decode(unseal(decrypted(letter.data, f'A letter to run "{letter.run_id}"'))))


def new_token(prefix: str) -> str:
    return f"{prefix}-{os.urandom(6).hex()}"


def sender(by: str | None) -> str:
    try:
        return by or getpass.getuser()
    except (KeyError, OSError, ImportError):
        # A container's user id may have no name. With USERNAME unset, Windows has no `pwd` to ask.
        return "unknown"


def storable(values: Mapping[str, Any], parse: bool = False) -> dict[str, Any]:
    """A private copy. With `parse`, texts are read as they are on a command line."""
    if parse:
        values = {key: parse_scalar(v) if type(v) is str else v for key, v in values.items()}
    try:
        copy: dict[str, Any] = snapshot(dict(values), "values")
    except DataError as error:
        raise InputError(Problem(str(error))) from None
    return copy


async def open_questions(
    store: Store, run_id: str | None = None, question_id: str | None = None
) -> list[Question]:
    """Of a whole store, it leaves out those whose key is missing, with a warning."""
    return [question for question, _ in await _open_with_keys(store, run_id, question_id)]


async def _open_with_keys(
    store: Store, run_id: str | None, question_id: str | None
) -> list[tuple[Question, Key | None]]:
    letters = await store.questions(run_id=run_id, question_id=question_id)
    return read_questions(letters, strict=bool(run_id or question_id))


def read_questions(letters: Sequence[Letter], strict: bool) -> list[tuple[Question, Key | None]]:
    """Those that have not expired. Unless `strict`, a missing key is only warned of."""
    found, unread = [], list[MissingKey]()
    for letter in letters:
        try:
            key = key_of(letter.data, what := f'Run "{letter.run_id}"')
        except MissingKey as error:
            if strict:
                raise
            unread.append(error)
            continue
        data = key.decrypt(letter.data, what) if key else letter.data
        if not _expired(question := Question(**decode(unseal(data, strict=False)))):
            found.append((question, key))
    if unread:
        _logger.warning("Questions that are left out: %d. %s", len(unread), unread[0])
    return found


def _expired(question: Question) -> bool:
    return question.expires_at is not None and question.expires_at <= clock.now()


def not_open(question_id: str) -> InputError:
    cause = f'"{question_id}" is not an open question: it is answered, expired or mistyped.'
    return InputError(Problem(cause, "The inbox lists those that are open."))


async def post_answers(
    store: Store,
    answers: Sequence[tuple[Question, Mapping[str, Any]]],
    by: str | None,
    text: bool = False,
) -> list[bool]:
    """Posts all, or none if any is not valid. False stands for one that came second, or late."""
    messages, problems, by = [], [], sender(by)
    for question, values in answers:
        try:
            checked = storable(check_answer(question.fields, values, text))
        except InputError as error:
            about = f"question {question.id}: "
            problems += [Problem(about + each.cause, each.remedy) for each in error.problems]
        else:
            messages.append((question, Message("answer", clock.now(), by, checked)))
    if problems:
        raise InputError(*problems)
    # The caller may have held the questions for long, and a run that no process has cannot say no.
    still_open = {question.id: key for question, key in await _open_among(store, answers)}
    letters = []
    for question, message in messages:
        key = still_open.get(question.id) or key_for_marked(store, message.values, "the answer")
        letters.append(message.letter(question.run_id, question.id, key))
    landed = iter(await store.post([letter for letter in letters if letter.id in still_open]))
    return [letter.id in still_open and next(landed) for letter in letters]


async def _open_among(
    store: Store, answers: Sequence[tuple[Question, Any]]
) -> list[tuple[Question, Key | None]]:
    only = answers[0][0].id if len(answers) == 1 else None
    run_ids = {question.run_id for question, _ in answers}
    return [each for run_id in run_ids for each in await _open_with_keys(store, run_id, only)]


async def post_answer(
    store: Store,
    question_id: str,
    values: Mapping[str, Any],
    by: str | None,
    text: bool = False,
    run_id: str | None = None,
) -> Question:
    for question in await open_questions(store, run_id, question_id):
        if all(await post_answers(store, [(question, values)], by, text)):
            return question
    raise not_open(question_id)


async def post_signal(
    store: Store, run_id: str, name: str, values: Mapping[str, Any], by: str | None, text: bool
) -> None:
    message = Message("signal", clock.now(), sender(by), storable(values), name, text)
    _, key = decrypted_records(run_id, await store.read(run_id))
    key = key or key_for_marked(store, message.values, "the signal")
    await store.post([message.letter(run_id, key=key)])
