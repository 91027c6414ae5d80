"""The state machine that decides everything about a run: events in, commands out."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from agentsandbox.engine import outcomes
from agentsandbox.engine.batches import Batch
from agentsandbox.engine.events import (
    Blocked,
    Cancelled,
    Defined,
    Entered,
    Event,
    Expanded,
    Failed,
    Heard,
    Interrupted,
    Opened,
    Overridden,
    Passed,
    PastReturn,
    Pinned,
    Resumed,
    Retried,
    Retrying,
    Started,
    Succeeded,
    Waiting,
)
from agentsandbox.engine.failures import Failure
from agentsandbox.engine.flow import Flow
from agentsandbox.engine.frames import Frame
from agentsandbox.engine.graph import ROUTER, Plan
from agentsandbox.engine.restoring import repaid, restored
from agentsandbox.engine.scope import ERRORS, Scope
from agentsandbox.engine.steps import (
    BACKOFF,
    CLOSING,
    CUT_OFF,
    FAILING,
    HELD,
    OPEN,
    READY,
    RUNNING,
    WAITING,
    LiveStep,
    Loop,
    Nest,
)
from agentsandbox.engine.unfinished import failures_inside
from agentsandbox.engine.writes import Author
from agentsandbox.errors import DataError


class Machine(Flow):
    """Applying a run's events in order, to a new machine, gives the same state every time.

    A command is a step whose state the runner has to act on; see `State`. `plans` holds the
    nested pipelines that `Entered` events name. `rows` are those of a batch, each as a pair
    of its context keys and its input.
    """

    versions: Mapping[str, str] = {}
    unsure: frozenset[str] = frozenset()
    """Keys that a fork has set while other steps could go on. A later fork may keep those steps
    and undo that, so nothing may be stored as a change to these keys."""

    def __init__(
        self,
        plan: Plan,
        context: dict[str, Any],
        plans: Mapping[str, Plan],
        rows: Sequence[tuple[dict[str, Any], Any]] | None = None,
    ) -> None:
        assert plan.root.body
        self.plans, self.rows, self.keys = plans, rows, set(context)
        scope = Scope(None, (), context, _reducers(plan))
        outside = Frame(plan.root.body, scope, None, "")
        self.root = Nest(plan.root, outside, "", scope, (), context.get("default_input"))
        self.root.plan = plan
        self.steps = {"": self.root}
        self.commands = deque([self.root])
        self.ending = None
        self.batch: Batch | None = None
        """The rows, if the run is a batch."""

    def apply(self, event: Event) -> None:
        """Raises DataError, having changed nothing, for a result that cannot be written."""
        step = self.steps[event.path]
        if step.state is BACKOFF:
            self.wake(step)
        _HANDLERS[type(event)](self, step, event)

    def start(self, step: LiveStep, event: Started | None = None) -> None:
        """A step that is ready may be started without the event, if nobody is to record it."""
        step.state, step.past_return = RUNNING, False
        step.attempts += 1
        if step.node.policy.at_most_once:
            self._past_return(step, event)

    def _past_return(self, step: LiveStep, event: Event | None) -> None:
        """A retry of what nests the step would repeat it too."""
        at: LiveStep | None = step
        while at:
            at.past_return, at = True, at.frame.owner

    def _waiting(self, step: LiveStep, event: Waiting) -> None:
        step.state, step.wait = WAITING, event.wait
        self.commands.append(step)
        if step.frame.stopping:
            self.abandon(step)

    def _succeeded(self, step: LiveStep, event: Succeeded) -> None:
        result = restored(step, event) if event.patches else event.result
        if type(step) is Nest:
            return self.close(step, (result,), event.read)
        node = step.node
        writes: outcomes.Writes = {}
        if event.edits:
            author = Author(step.path, node, result, event.read, False)
            outcomes.add_edits(writes, step, event.edits, author)
        if node.kind is not ROUTER or node.destination:
            outcomes.add_result(writes, step, result, event.read, event.merge)
        if step.batch:
            return self.end_item(step, step.batch, result, writes)
        if not node.steers:
            edges = node.follows
            taken = {edges[0]: result} if len(edges) == 1 else dict.fromkeys(edges, result)
        elif node.ends:
            return self.succeed(step, result, writes)
        else:
            handed_on = event.given[0] if event.given else step.input
            taken = dict.fromkeys(node.follows, handed_on) if node.follows else {}
            for name in event.routes:
                if name not in node.routes:
                    raise DataError(f'it routed to "{name}", which is not among its "routes".')
                taken[node.routes[name]] = handed_on
        self.commit(step, result, writes)
        return self.leave(step, taken)

    def _passed(self, step: LiveStep, event: Passed) -> None:
        if step.batch:
            return self.end_item(step, step.batch, None, {})
        handed_on = event.given[0] if event.given else step.input
        return self.leave(step, dict.fromkeys(step.node.follows, handed_on))

    def _retrying(self, step: LiveStep, event: Retrying) -> None:
        if step.failure and not step.attempts:
            # It lost a race for want of edges, and no more can come.
            return self.fail(step, step.failure)
        self.drop_children(step)
        if step.frame.stopping:
            return self.abandon(step)
        if isinstance(step, Nest):
            step.inner = None
        step.state, step.wake_at, step.failure = BACKOFF, event.wake_at, None
        step.retries += event.counted
        for batch in step.batches():
            batch.resting.add(step)
        return self.commands.append(step)

    def _failed(self, step: LiveStep, event: Failed) -> None:
        if event.given:
            step.input = event.given[0]
        messages = [] if step.failure else [event.message]
        own = Failure(event.type, messages, event.traceback, [(event.path, event.at)])
        inside = failures_inside(step) if step.state is OPEN else ()
        self.fail(step, Failure.together([step.failure, own] if step.failure else [own, *inside]))

    def _entered(self, step: Nest, event: Entered) -> None:
        graph, reducers = step.node.body, step.scope.reducers
        if event.borrowed:
            event = repaid(step, event)
        if event.plan is not None:
            step.plan = self.plans[event.plan]
            around = {} if step.node.is_agent or event.apart else reducers
            graph, reducers = step.plan.root.body, {**around, **_reducers(step.plan)}
        assert graph
        step.state, step.entered_at = OPEN, event.at
        step.attempts += 1
        given = event.given[0] if event.given else step.input
        self.begin_graph(step, graph, dict(event.context or {}), reducers, given, event.apart)

    def _expanded(self, batch: Batch, event: Expanded) -> None:
        if event.items is None:
            self.batch = batch
            batch.expand(self.rows or (), of_rows=True)
        else:
            batch.expand(event.items)
        batch.state = OPEN
        if batch.items:
            self.commands.append(batch)
        else:
            self.end_batch(batch)

    def _opened(self, batch: Batch, event: Opened) -> None:
        self.begin_item(batch)

    def _noted(self, step: LiveStep, event: Blocked | Defined | Heard) -> None:
        """These are the runner's own business."""

    def _pinned(self, root: LiveStep, event: Pinned) -> None:
        self.versions = {**self.versions, event.type: event.version}

    def _retried(self, root: LiveStep, event: Retried) -> None:
        for step in self.steps.values() if event.afresh else ():
            if isinstance(step, Nest):
                step.entered_at = event.at
            elif step.state is RUNNING:
                # A timeout or a fork has stopped it, which must not count as a crash.
                step.state = CUT_OFF
        for step in filter(None, map(self.steps.get, event.steps)):
            step.retries = step.crashes = 0
            if step.state is BACKOFF:
                self.wake(step)
            if step.state not in (OPEN, CLOSING, FAILING):
                step.state, step.past_return = READY, False
                # Items that fail again must not use up `max_failures` before the rest have a turn.
                batches = [batch for batch in step.batches() if not batch.exhausted]
                if batches and event.afresh:
                    step.state = HELD
                    batches[-1].held.append(step)

    def _overridden(self, step: LiveStep, event: Overridden) -> None:
        self.keys.update(event.values)
        if any(step.batches()) or len(self.steps) > len(list(step.and_outer())):
            self.unsure = self.unsure.union(event.values)
        for key, value in event.values.items():
            names_input = key in ("default_input", step.node.spec.as_) or key.endswith("_output")
            if names_input and outcomes.visible(step, key) is step.input:
                step.input = value
            step.scope.override(key, step.view, value)
        if type(step.input) is dict:
            step.input = {key: event.values.get(key, old) for key, old in step.input.items()}

    def _cut_off(self, root: LiveStep, event: Interrupted | Resumed) -> None:
        for step in self.steps.values():
            if step.state is RUNNING:
                step.state = CUT_OFF
                step.crashes += type(event) is Resumed
        self.commands.clear()
        self.commands.extend(step for step in self.steps.values() if type(step) is not Loop)

    def _cancelled(self, root: LiveStep, event: Cancelled) -> None:
        inside = failures_inside(root)
        self.end_run("cancelled", Failure.together(inside) if inside else None)


def _reducers(plan: Plan) -> dict[str, str]:
    return {**plan.definition.spec.reducers, ERRORS: "append"}


_HANDLERS: dict[type[Event], Callable[[Machine, Any, Any], None]] = {
    Started: Machine.start,
    Succeeded: Machine._succeeded,
    Passed: Machine._passed,
    Retrying: Machine._retrying,
    Failed: Machine._failed,
    Entered: Machine._entered,
    Expanded: Machine._expanded,
    Opened: Machine._opened,
    PastReturn: Machine._past_return,
    Waiting: Machine._waiting,
    Heard: Machine._noted,
    Blocked: Machine._noted,
    Defined: Machine._noted,
    Pinned: Machine._pinned,
    Retried: Machine._retried,
    Overridden: Machine._overridden,
    Interrupted: Machine._cut_off,
    Resumed: Machine._cut_off,
    Cancelled: Machine._cancelled,
}
