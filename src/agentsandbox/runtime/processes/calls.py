"""The parent's side of one attempt in a process."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from contextvars import Context, copy_context
from functools import partial
from typing import Any

from pydantic import SecretStr

from agentsandbox.modules.signatures import Signature
from agentsandbox.modules.step import Step
from agentsandbox.modules.usage import Usage
from agentsandbox.observe import redaction
from agentsandbox.runtime.attempts import Outcome
from agentsandbox.runtime.context import Source
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.processes.channel import ASK, FAILED, RETURNED, Closed, Request
from agentsandbox.runtime.processes.homes import code_for
from agentsandbox.runtime.processes.parcels import address_of, pack, unpack
from agentsandbox.runtime.processes.pool import pool
from agentsandbox.runtime.processes.workers import Worker, search_path
from agentsandbox.runtime.served import classes_of


def call_in_process(
    signature: Signature,
    config: Mapping[str, Any],
    given: Any,
    source: Source,
    step: Step,
    own_imports: list[str],
) -> Awaitable[Outcome | Fault]:
    """Encodes the values at once. Later, another thread may read `source`."""
    named = {}
    for parameter in signature.parameters:
        if parameter.name not in config:
            with suppress(KeyError):
                named[parameter.name] = source[parameter.name]
    for key, value in (*config.items(), *named.items()):
        # The worker learns of these too, but later steps here must mask them as well.
        if (field := signature.fields.get(key)) and SecretStr in field.classes:
            field.private(value)
    files, editions = code_for(signature.module)
    request = Request(
        address_of(signature.module),
        pack([dict(config), given if signature.takes_input else None, named]),
        [step.run_id, step.path, step.node_id, step.attempt, step.folder, step._salt],
        step._pipeline,
        step._trace and list(step._trace),
        os.getcwd(),  # noqa: PTH109
        dict(os.environ),
        search_path(),
        list(sys.argv),
        redaction.known_secrets(),
        _log_levels(),
        files,
        own_imports,
    )
    with classes_of([signature.module.edition]):
        context = copy_context()
    return _Call(request, editions, Services(source, step)).outcome(context)


def _log_levels() -> dict[str, int]:
    loggers = list(logging.root.manager.loggerDict.items())
    levels = {name: it.level for name, it in loggers if isinstance(it, logging.Logger) and it.level}
    return {"": logging.root.level, **levels}


def handle_record(fields: dict[str, Any], root_only: bool = False) -> None:
    """Logs what a step has logged in another process."""
    logger, record = logging.getLogger(fields["name"]), logging.makeLogRecord(fields)
    if not logger.isEnabledFor(record.levelno):
        return
    if not root_only:
        logger.handle(record)
    elif logging.root.handlers:
        logging.root.handle(record)


class Services:
    """What a worker can have its parent do, through `Parent.tell` and `Parent.ask`.

    They run in order, on a thread that may block: to await something, pass it with `loop` to
    `asyncio.run_coroutine_threadsafe`.
    """

    def __init__(self, source: Source, step: Step) -> None:
        self._source, self._step = source, step
        self.loop = asyncio.get_running_loop()

    def get(self, key: str) -> list[Any] | None:
        try:
            return pack(self._source[key])
        except KeyError:
            return None

    def keys(self) -> list[str]:
        return list(self._source.keys())

    def point_of_no_return(self) -> None:
        self._step.point_of_no_return()

    def check_budget(self, model: str, priced: bool) -> None:
        self._step.check_budget(model, priced=priced)

    def spend(self, fields: dict[str, Any]) -> None:
        self._step.spend(Usage(**fields))

    def emit(self, parcel: list[Any]) -> None:
        self._step.emit(unpack(parcel))

    def log(self, fields: dict[str, Any], root_only: bool) -> None:
        handle_record(fields, root_only)

    def secret(self, value: str, name: str, folder: str, passing: bool) -> None:
        redaction.remember_secret(value, name, folder, passing)

    def mark(self, value: str) -> None:
        redaction.mark(value)

    def write(self, name: str, text: str) -> None:
        if stream := getattr(sys, name):
            stream.write(text)
            stream.flush()


class _Call:
    def __init__(self, request: Request, editions: dict[str, object], services: Services) -> None:
        self._request, self._editions, self._services = request, editions, services
        self._future: asyncio.Future[Outcome | Fault] = services.loop.create_future()
        self._lock = threading.Lock()
        self._worker: Worker | None = None
        """Set only while it is this call's to kill."""
        self._cancelled = False

    async def outcome(self, context: Context) -> Outcome | Fault:
        pool.submit(partial(context.run, self._serve))
        try:
            return await self._future
        except asyncio.CancelledError:
            with self._lock:
                self._cancelled = True
            # Without awaiting, so that neither a second cancel nor a retry can come in between.
            if worker := self._worker:
                worker.kill()
            raise

    def _serve(self) -> None:
        if self._cancelled:
            return
        outcome: Outcome | Fault
        try:
            outcome = _read_ending(*self._use(pool.take(self._editions)))
        except BaseException as error:
            outcome = Fault.of(error)
            # Its traceback would show only our own frames.
            outcome.error = None
        with suppress(RuntimeError):
            self._services.loop.call_soon_threadsafe(self._deliver, outcome)

    def _deliver(self, outcome: Outcome | Fault) -> None:
        if not self._future.done():
            self._future.set_result(outcome)

    def _use(self, worker: Worker) -> list[Any]:
        with self._lock:
            if self._cancelled:
                pool.give_back(worker)
                raise Closed
            self._worker = worker
        ending = None
        try:
            ending = self._converse(worker)
        except Closed:
            raise ProcessDied(f"its process {worker.cause_of_death()}") from None
        finally:
            with self._lock:
                reusable = ending is not None and not self._cancelled
                if reusable:
                    self._worker = None
            (pool.give_back if reusable else pool.discard)(worker)
        return ending

    def _converse(self, worker: Worker) -> list[Any]:
        files = self._request.sources
        unsent = {name: files[name] for name in files if name not in worker.editions}
        worker.editions |= self._editions
        worker.wait_until_ready()
        worker.channel.send(list(self._request._replace(sources=unsent)))
        while True:
            name, *arguments = message = worker.channel.receive()
            if name in (RETURNED, FAILED):
                return message
            if name == ASK:
                worker.channel.send(self._answer(*arguments))
            else:
                getattr(self._services, name)(*arguments)

    def _answer(self, name: str, *arguments: Any) -> list[Any]:
        try:
            return [None, getattr(self._services, name)(*arguments)]
        except Exception as error:
            return [type(error).__name__, str(error)]


class ProcessDied(Exception):
    """The name by which `retry: {on: …}` can choose this failure."""


def _read_ending(how: str, body: list[Any]) -> Outcome | Fault:
    if how == RETURNED:
        return Outcome(*unpack(body))
    name, message, classes, permanent, trace, retry_after = body
    # The parent may have read more secrets since the attempt began.
    message, trace = redaction.without_secrets([message, trace])
    return Fault(name, message, classes, permanent, False, trace, retry_after)
