"""Retry and fork. Both leave events out of a history, so that their steps have yet to run."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from agentsandbox.definition.loading import collector_paused
from agentsandbox.engine.events import (
    Budgeted,
    Cancelled,
    Defined,
    Event,
    Failed,
    Overridden,
    Retried,
    Retrying,
    Spent,
    Started,
    Succeeded,
)
from agentsandbox.engine.frames import Frame
from agentsandbox.engine.steps import WAITING, LiveStep
from agentsandbox.engine.unfinished import failures_inside
from agentsandbox.errors import DataError, InputError, Problem
from agentsandbox.observe import tracing
from agentsandbox.runtime import clock
from agentsandbox.runtime.history import History, Replay, replay
from agentsandbox.runtime.letters import storable
from agentsandbox.runtime.records import ROWS, pack_events, pack_header
from agentsandbox.runtime.rows import check_some
from agentsandbox.runtime.run import Run

_EVENTS_IN_A_RECORD = 1000


def unhandled_failures(history: History) -> list[tuple[str, float]]:
    """The path and time of each `Failed` that `on_error` has not dealt with."""
    machine = replay(history, bound=False, only=_bearing_on_failures(history)).machine
    failures = [machine.ending.failure] if machine.ending else failures_inside(machine.root)
    return [origin for failure in failures if failure for origin in failure.origins]


def _bearing_on_failures(history: History) -> Iterator[Event]:
    """A row cannot handle another's failure, so one with none is opened and left at that."""
    events = history.events(strict=False)
    try:
        # Values that a fork has set in one row may be those of the whole run.
        marks = [it for it in history.events(strict=False) if type(it) in (Failed, Overridden)]
    except DataError:
        # A value's class is yet to be imported. A replay does that, or says why it cannot.
        return (yield from events)
    marks = [it for it in marks if (it.path, it.at) not in history.void]
    if not any(type(it) is Failed for it in marks):
        return None
    if not history.header.batch:
        return (yield from events)
    wanted = {"", "rows", *(it.path.partition("/")[0] for it in marks)}
    for event in events:
        if event.path.partition("/")[0] in wanted:
            yield event
        elif type(event) is Defined:
            yield replace(event, path="")
    return None


def fork_opening(history: History, run_id: str, named: bool, out: str | None) -> History:
    """A fork's history before it has any event."""
    header = replace(history.header, sources=history.sources, input=history.input, named=named)
    header.batch = header.batch and header.batch | {"out": out}
    header.origin = spans.origin(named) if (spans := tracing.active()) else None
    rows = (each for each in history.records if each.startswith(ROWS))
    return History(run_id, [pack_header(header), *rows])


def forked(
    history: History,
    opening: History,
    path: str,
    values: Mapping[str, Any],
    text: bool,
    check: Callable[[Collection[str], Collection[str]], None],
    bound: bool,
) -> tuple[History, Run]:
    """A run with all of this one's results that do not depend on step `path`, and its history.

    `check` is given the keys of `values` that the step's context lacks, and those that it has.
    """
    failed = unhandled_failures(history)
    opening.void = history.void.union(failed)
    replaying, records = Replay(opening, bound=bound), list(opening.records)
    redone = [each for each, _ in failed]
    kept = _independent_events(history, replaying, path, redone)
    with collector_paused():
        while some := list(islice(kept, _EVENTS_IN_A_RECORD)):
            records.append(pack_events(some))
    machine = replaying.run.machine
    if not (step := machine.steps.get(path)):
        cause = f'run "{history.run_id}" ends in a failure before it reaches "{path}".'
        raise InputError(Problem(cause, "Fork it from an earlier step."))
    # A question belongs to one run, so the fork asks its own.
    waiting = [each.path for each in machine.steps.values() if each.state is WAITING]
    own: list[Event] = [Retried("", clock.now(), [*redone, *waiting])]
    if added := [key for key in values if _lacks(step, key)]:
        check(added, [str(key) for key in step.scope.listing(step.view, strict=False)])
    if values:
        own.append(Overridden(path, clock.now(), _checked(values, text, step, replaying.run)))
    records.append(pack_events(own))
    for event in own:
        replaying.take(event)
    return History(opening.run_id, records), replaying.run


def _independent_events(
    history: History, replaying: Replay, path: str, redone: list[str]
) -> Iterator[Event]:
    """What depends on a step that never ends never begins, so the machine itself sorts them.

    It replays those that it gives, and adds to `redone` the steps whose failure it has left out.
    """
    frozen: set[LiveStep] = set()
    around: set[LiveStep] = set()
    contested: set[Frame] = set()
    begun: set[str] = set()
    for event in history.events():
        # The steps that the fork takes over come with what they have spent.
        if isinstance(event, Spent) and event.path in begun:
            replaying.enter(inherited := replace(event, inherited=True))
            yield inherited
        elif isinstance(event, Budgeted):
            replaying.enter(event)
            yield event
        step = replaying.step_of(event)
        if not step and isinstance(event, Failed) and event.path == path:
            # A void failure may be its only event, and still marks when its rivals had ended.
            step = replaying.run.machine.steps.get(path)
        if not step or isinstance(event, Cancelled):
            continue
        # The pipeline's `output` comes after every step.
        if isinstance(event, Succeeded) and not event.path:
            continue
        # Values that an earlier fork set at that step are part of the state before it.
        if event.path == path and not isinstance(event, Overridden):
            frozen.add(step)
            around.update(each for each in step.and_outer() if each.path)
            contested.update(each.frame for each in around if each.contends)
        if frozen:
            outer = list(step.and_outer())
            # Without that step a race could go another way, so its rivals are run again.
            rival = contested and any(it.contends and it.frame in contested for it in outer)
            if rival or not frozen.isdisjoint(outer):
                continue
            if _cuts_short(event, outer, around):
                frozen.add(step)
                redone.append(step.path)
                continue
        if isinstance(event, Started):
            begun.add(event.path)
        replaying.apply(event)
        yield event


def _cuts_short(event: Event, outer: list[LiveStep], around: set[LiveStep]) -> bool:
    """Whether the event would end one of the steps `around` before the fork's step has run."""
    if outer[0] in around and isinstance(event, Succeeded | Retrying | Failed):
        return True
    for step in outer if isinstance(event, Failed) else ():
        if step.batch in around or step.node.policy.on_error != "abort":
            return False
        if not step.batch and step.frame.owner in around:
            return True
    return False


def _lacks(step: LiveStep, key: str) -> bool:
    try:
        # An ambiguous key is there, and setting it is a way to settle it.
        with suppress(DataError):
            step.get(key)
    except KeyError:
        return True
    return False


def _checked(values: Mapping[str, Any], text: bool, step: LiveStep, run: Run) -> dict[str, Any]:
    for key in values:
        if key in step.scope.reducers:
            cause = f'"{key}" has a reducer, so it is the sum of many writes and cannot be set.'
            raise InputError(Problem(cause, "Fork from the step that adds what is wrong."))
    spec = run.shared.main.plan.definition.spec
    declared = {key: values[key] for key in values if key in spec.inputs}
    return storable(values, parse=text) | check_some(spec, declared, text)
