"""A worker process: it makes one attempt after another, until its parent closes the channel."""

import asyncio
import atexit
import gc
import logging
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from contextvars import copy_context
from functools import cache, partial
from inspect import isawaitable
from pathlib import Path
from typing import Any

from agentsandbox.errors import ConfigError, did_you_mean
from agentsandbox.modules.registry import ModuleType
from agentsandbox.modules.signatures import MissingArgument, Signature, signature_of
from agentsandbox.modules.step import DONE, Step, Trace
from agentsandbox.observe import redaction, tracing
from agentsandbox.runtime.attempts import Outcome, conclude
from agentsandbox.runtime.context import StepContext
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.processes.channel import FAILED, GREETING, RETURNED, Channel, Request
from agentsandbox.runtime.processes.homes import no_runs, sources
from agentsandbox.runtime.processes.parcels import find_target, pack, unpack
from agentsandbox.runtime.processes.reaper import kill_tree
from agentsandbox.runtime.processes.relay import (
    LogRelay,
    Parent,
    RemoteMeter,
    RemoteSource,
    relayed_stream,
)
from agentsandbox.values import snapshot


def main() -> None:
    with os.fdopen(os.dup(0), "rb") as incoming, os.fdopen(os.dup(1), "wb") as outgoing:
        # From here on, nothing that a module or its children read or write touches the channel.
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        try:
            os.write(outgoing.fileno(), GREETING)
        except OSError:
            return
        _serve(Parent(Channel(incoming, outgoing)))


def _serve(parent: Parent) -> None:
    sys.stdout = relayed_stream(parent, "stdout", 1)
    sys.stderr = relayed_stream(parent, "stderr", 2)
    logging.root.addHandler(relay := LogRelay(parent))
    # `step.log` reaches the parent even if a module replaces the root's handlers.
    steps = Step().log.logger
    steps.addHandler(relay)
    steps.propagate = False
    # The parent stores and shows what a module gives, so it must know each secret first.
    redaction.on_new_secret.append(partial(parent.tell, "secret"))
    redaction.on_mark.append(partial(parent.tell, "mark"))
    sys.meta_path.insert(0, sources)
    # The parent waits while we exit, and most of that time goes to collecting our own imports.
    gc.freeze()
    atexit.register(kill_tree, os.getpid())
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=parent.disown)
        os.register_at_fork(after_in_child=lambda: atexit.unregister(kill_tree))
    # One event loop for all attempts, so that an async `step.resource` is kept between them.
    with closing(asyncio.Runner()) as runner:
        while request := parent.next_request():
            parent.finish(*_ending(parent, request, runner))


def _ending(parent: Parent, request: Request, runner: asyncio.Runner) -> tuple[str, list[Any]]:
    try:
        _follow_parent(request)
        outcome = _attempt(parent, request, runner)
        if isinstance(outcome, Outcome):
            return RETURNED, pack([outcome.result, outcome.edits, outcome.read, outcome.target])
    except BaseException as error:
        outcome = Fault.of(error)
    finally:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
    about = [outcome.type, outcome.message, outcome.classes, outcome.permanent]
    return FAILED, [*about, outcome.trace(), outcome.retry_after]


def _follow_parent(request: Request) -> None:
    """Also undoes what the last attempt changed of these."""
    os.chdir(request.directory)
    if (present := dict(os.environ)) != request.environment:
        for name in present.keys() - request.environment.keys():
            del os.environ[name]
        os.environ.update(request.environment.items() - present.items())
    # A module's file may have added a folder as it was imported, which happens only once.
    sys.path[:] = dict.fromkeys([*request.search_path, *sys.path])
    sys.argv[:] = request.arguments
    sources.files |= request.sources
    sources.own = request.own_imports
    for secret in request.secrets:
        redaction.remember_secret(secret, passing=True)
    for name, level in request.log_levels.items():
        if (logger := logging.getLogger(name)).level != level:
            logger.setLevel(level)


def _attempt(parent: Parent, request: Request, runner: asyncio.Runner) -> Outcome | Fault:
    def emit(path: str, data: Any) -> None:
        if parent.request is request:
            parent.tell("emit", pack(snapshot(data, "data")))

    def barrier() -> Awaitable[None]:
        parent.ask(request, "point_of_no_return")
        return DONE

    signature = _signature(find_target(*request.address))
    config, given, named = unpack(request.values, no_runs)
    source = RemoteSource(parent, request)
    context = StepContext(source) if signature.is_class else None
    run_id, path, node_id, attempt, folder, salt = request.step
    trace = Trace(*request.trace) if request.trace else None
    place, meter = (run_id, path, node_id, attempt, folder, salt), RemoteMeter(parent, request)
    step = Step(*place, emit, barrier, request.pipeline, trace, meter, _relayed=True)
    try:
        call = signature.prepare(config, given, named.__getitem__, lambda: step, context)
    except MissingArgument as error:
        remedy = "Add it to the config, or have a step before this one write it."
        raise ConfigError(f"{error} {did_you_mean(error.name, source.keys(), remedy)}") from None
    with _in_trace(trace):
        return _make(call, signature.is_async, context, runner)


def _in_trace(trace: Trace | None) -> AbstractContextManager[None]:
    """Call it once the module's file is imported, since that may set a tracer provider."""
    if not (trace and trace.headers):
        return nullcontext()
    from agentsandbox.observe.tracing.spans import continued

    tracing.active()
    return continued(trace.headers)


def _make(
    call: Callable[[], Any], is_async: bool, context: StepContext | None, runner: asyncio.Runner
) -> Outcome | Fault:
    variables = copy_context()
    if is_async:
        return runner.run(_awaited(call, context), context=variables)
    # Outside the event loop, as in a thread, so that the module may start one of its own.
    returned = variables.run(call)
    if isawaitable(returned):
        return runner.run(_awaited(lambda: returned, context), context=variables)
    return conclude(returned, context)


async def _awaited(
    call: Callable[[], Awaitable[Any]], context: StepContext | None
) -> Outcome | Fault:
    try:
        return conclude(await call(), context)
    except BaseException as error:
        # Caught here, or the traceback would begin with asyncio's frames.
        return Fault.of(error)


@cache
def _signature(target: Callable[..., Any]) -> Signature:
    return signature_of(ModuleType("", target, True))
