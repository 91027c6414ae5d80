"""Turns what has happened into events, for the machine, the journal and the run's watchers."""

from itertools import islice
from threading import RLock
from typing import Any

from agentsandbox.engine.batches import Batch
from agentsandbox.engine.events import Entered, Event, Failed, Retrying, Succeeded, Waiting
from agentsandbox.engine.steps import RUNNING, WAITING, LiveStep, Nest
from agentsandbox.errors import NotYet
from agentsandbox.modules.waits import Wait
from agentsandbox.runtime import clock
from agentsandbox.runtime.attempts import Outcome
from agentsandbox.runtime.deltas import borrowing, for_journal, is_large, without_changes_to
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.inputs import own_input_if_any
from agentsandbox.runtime.journal import Journal
from agentsandbox.runtime.parking import doubtful_wait, question_of, returned_wait
from agentsandbox.runtime.routing import chosen_routes
from agentsandbox.runtime.run import Run
from agentsandbox.runtime.watching import Watchers


class Recorder:
    def __init__(self, run: Run, journal: Journal | None, watchers: Watchers) -> None:
        self.run, self.machine, self.journal = run, run.machine, journal
        self.watchers = watchers
        self.steps_done = 0
        self.lock = RLock()
        """Held around every event, since threads read the context while it changes.

        Where every step passes it is taken by hand, since `with` takes twice as long.
        """

    def apply(self, event: Event, stored: Event | None = None) -> None:
        """`stored` is a shorter form of the event, for the journal."""
        if self.watchers.listening:
            self._apply_aloud(event, stored)
            return
        self.machine.apply(event)
        if self.journal:
            self.journal.pending.append(stored or event)

    def _apply_aloud(self, event: Event, stored: Event | None) -> None:
        narrator, commands = self.watchers.narrator, self.machine.commands
        step, before = self.machine.steps[event.path], len(commands)
        narrator.prepare(step, event)
        self.machine.apply(event)
        if self.journal:
            self.journal.pending.append(stored or event)
        added = list(islice(reversed(commands), max(len(commands) - before, 0)))
        narrator.tell(step, event, added[::-1])

    def succeed(self, step: LiveStep, outcome: Outcome) -> None:
        """Raises `DataError`, having changed nothing, for a result or route that is not valid."""
        node, result = step.node, outcome.result
        if type(result) is Wait:
            return self._park(step, returned_wait(step, outcome, clock.now()))
        binding = node.binding
        read = binding.reads
        if outcome.read:
            read = [*read, *outcome.read] if read else outcome.read
        event = Succeeded(step.path, clock.now(), result, read, binding.merge, outcome.edits)
        asks = outcome.target is not None or (type(result) is dict and "routed_to" in result)
        if node.routes or (asks and binding.merge and not step.batch):
            event.routes = chosen_routes(step, outcome)
            event.given = own_input_if_any(step) if node.routes else None
        self.apply(event, self._shortened(step, event) if self.journal else None)
        self.steps_done += 1
        return None

    def conclude(self, step: LiveStep, event: Succeeded) -> None:
        """For a result that templates have made. A small one is kept whole, to outlast an edit."""
        large = self.journal and step.path and is_large(event.result)
        self.apply(event, self._shortened(step, event) if large else None)

    def enter(self, nest: Nest, event: Entered) -> None:
        """For a nested graph that has an `input`."""
        spec, unsure = self.run.library.main.plan.definition.spec, self.machine.unsure
        self.apply(event, borrowing(nest, event, spec, unsure) if self.journal else None)

    def _shortened(self, step: LiveStep, event: Succeeded) -> Succeeded:
        stored, unsure = for_journal(step, event), self.machine.unsure
        return without_changes_to(unsure, step, event, stored) if unsure else stored

    def end_wait(self, step: LiveStep, values: Any) -> None:
        """What a signal brings comes from outside, and is merged only as far as it is declared."""
        declared = step.wait["signal"] is None or step.wait["fields"] is not None
        merge = declared and step.node.binding.merge
        event = Succeeded(step.path, clock.now(), values, (), merge)
        if step.node.routes:
            event.routes = chosen_routes(step, Outcome(values))
            event.given = own_input_if_any(step)
        self.apply(event)
        self.steps_done += 1

    def doubt(self, step: LiveStep) -> None:
        """Asks a person about an attempt that was cut off past its point of no return."""
        self._park(step, doubtful_wait(step, clock.now()))

    def publish(self, step: LiveStep) -> None:
        if self.journal and (question := question_of(self.run, step)):
            self.journal.ask(question.pack())

    def _park(self, step: LiveStep, wait: dict[str, Any]) -> None:
        self.apply(Waiting(step.path, wait["since"], wait))
        if step.state is WAITING:
            self.publish(step)

    def fail(self, step: LiveStep, fault: Fault) -> None:
        """Plans a retry if the node's policy allows one."""
        policy, now = step.node.policy, clock.now()
        if NotYet.__name__ in fault.classes and step.state is RUNNING:
            wake_at = now + fault.retry_after
            return self.apply(Retrying(step.path, now, fault.type, fault.message, wake_at, False))
        delay = None if isinstance(step, Batch) else fault.retry_delay(policy, step.retries)
        if step.past_return and step.path:
            if fault.type == "ProcessDied" and step.state is RUNNING:
                return self.doubt(step)
            if fault.timed_out or isinstance(step, Nest):
                delay = None
            if fault.timed_out and not isinstance(step, Nest):
                fault.message += ". It may have taken effect all the same: check before you retry"
        # A run that is stopping makes no retry, and must not lose the error either.
        if delay is not None and (not step.frame.stopping or _would_be_handled(step)):
            return self.apply(Retrying(step.path, now, fault.type, fault.message, now + delay))
        given = own_input_if_any(step) if policy.on_error == "goto" else None
        return self.apply(Failed(step.path, now, fault.type, fault.message, given, fault.trace()))


def _would_be_handled(step: LiveStep) -> bool:
    """Then it must not fail before its last attempt, as a retry of the run would not redo it."""
    at: LiveStep | None = step
    while at and at.frame.stopping:
        if at.node.policy.on_error != "abort" or at.node.finish_rest:
            return True
        at = at.frame.owner
    return False
