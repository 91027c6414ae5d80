"""A synchronous stand-in for the runner, in which a seed or a list of paths sets the timing."""

from copy import deepcopy
from random import Random

from agentsandbox.definition import load
from agentsandbox.engine import events
from agentsandbox.engine.batches import Batch
from agentsandbox.engine.graph import MODULE, PIPELINE, ROUTER, SET
from agentsandbox.engine.machine import Machine
from agentsandbox.engine.plan import compile_plan, per_row
from agentsandbox.engine.steps import Nest, State
from agentsandbox.errors import DataError, PermanentError
from agentsandbox.values import diff

KINDS = {"router": ROUTER, "set": SET, "pipeline": PIPELINE}


def node(name, *following, **settings):
    kind = {} if "modules" in settings else {"type": "work"}
    return {"id": name, **kind, "next": list(following), **settings}


def router(name, *targets, **settings):
    return {"id": name, "type": "router", "routes": list(targets), **settings}


def plan_of(*modules, **top):
    definition = load({"modules": list(modules), **top})
    return compile_plan(definition, lambda name: KINDS.get(name, MODULE))


def run(*modules, does=None, seed=0, slow=(), rows=None, plans=None, **top):
    """Runs a pipeline. `does` has each node's result, or a function from a `Call` to it."""

    def behave(call):
        behaviour = (does or {}).get(call.id)
        return behaviour(call) if callable(behaviour) else behaviour

    plan = plan_of(*modules, **top)
    plan = plan if rows is None else per_row(plan)
    return Driver(plan, behave, seed, slow, rows, plans).finish()


def fail(call):
    raise PermanentError("boom")


class Call:
    """One attempt, as a module meets it."""

    def __init__(self, step):
        self.step, self.id, self.path = step, step.node.id, step.path
        self.input, self.attempt = step.input, step.attempts
        self.read, self.edits, self.routes = set(), [], []

    def __getitem__(self, key):
        self.read.add(key)
        return deepcopy(self.step.get(key))

    def __setitem__(self, key, value):
        self.edits.append((key, events.ASSIGN, value))

    def __delitem__(self, key):
        self.edits.append((key, events.DELETE, None))

    def get(self, key, default=None):
        try:
            return self[key]
        except KeyError:
            return default

    def edit(self, key, change):
        value = self[key]
        change(value)
        if patch := diff(self.step.get(key), value):
            self.edits.append((key, events.PATCH, patch))

    def listing(self):
        return self.step.scope.listing(self.step.view, strict=False)


class Driver:
    """Steps named in `slow` end only when no other can, in that order."""

    def __init__(self, plan, behave, seed=0, slow=(), rows=None, plans=None):
        self.machine = Machine(plan, dict(plan.definition.spec.context), plans or {}, rows)
        self.behave, self.random, self.slow = behave, Random(seed), list(slow)
        self.journal, self.due = [], {}
        self.inputs, self.contexts, self.ran = {}, {}, []
        self.decided, self.ended = {}, {}
        """By path, the event with which a step has had its outcome, and with which it has ended.
        A step that is cancelled has neither."""

    def finish(self):
        while self.tick():
            pass
        ending = self.machine.ending
        self.status, self.result, self.errors = ending.status, ending.result, ending.errors
        return self

    def tick(self):
        """Acts on one step. False once the run has ended."""
        machine = self.machine
        if machine.ending:
            return False
        self.due.update(dict.fromkeys(machine.commands))
        machine.commands.clear()
        due = [step for step in self.due if step.state is not State.ENDED]
        assert due, f"stalled with {list(machine.steps.values())}"
        self.due = dict.fromkeys(due)
        quick = [s for s in due if s.path not in self.slow or s.state is not State.RUNNING]
        if self.slow and (ready := [step for step in due if step.state is not State.RUNNING]):
            quick = ready
        step = self.random.choice(quick or [min(due, key=lambda s: self.slow.index(s.path))])
        del self.due[step]
        try:
            self.act(step)
        except PermanentError as error:
            self.send(events.Failed(step.path, 0, type(error).__name__, str(error)))
        return True

    def send(self, event):
        around = list(self.machine.steps[event.path].and_outer())
        self.machine.apply(event)
        self.journal.append(event)
        for step in around:
            if step.state is State.ENDED:
                self.ended[step.path] = len(self.journal)
            if step.state is State.ENDED or step.gone_on:
                self.decided.setdefault(step.path, len(self.journal))

    def act(self, step):
        if step.state is State.FAILING:
            self.retry(step, step.failure.type, step.failure.message, isinstance(step, Nest))
        elif step.state is State.CLOSING:
            spec = step.plan.definition.spec if step.plan else step.node.spec
            seen = step.inner.scope, step.inner.final_view()
            self.send(events.Succeeded(step.path, 0, render(spec.output, *seen)))
        elif step.state is State.RUNNING:
            self.attempt(step)
        elif step.state is not State.OPEN:
            self.start(step)
        elif isinstance(step, Batch) and step.wants_item:
            self.send(events.Opened(step.path, 0))
            self.due[step] = None

    def start(self, step):
        spec = step.node.spec
        if not step.batch and spec.when is False:
            self.send(events.Passed(step.path, 0))
        elif isinstance(step, Batch):
            self.send(events.Expanded(step.path, 0, render(spec.for_each, step.scope, step.view)))
        elif isinstance(step, Nest):
            self.send(events.Entered(step.path, 0, plan=spec.config.get("name")))
        elif step.node.kind is MODULE:
            self.send(events.Started(step.path, 0))
            self.due[step] = None
        else:
            self.attempt(step)

    def attempt(self, step):
        call = Call(step)
        self.ran.append(step.path)
        self.inputs[step.path], self.contexts[step.path] = deepcopy((call.input, call.listing()))
        try:
            result = step.node.spec.config if step.node.kind is SET else self.behave(call)
        except RuntimeError as error:
            return self.retry(step, "RuntimeError", str(error))
        if step.node.kind is ROUTER:
            call.routes = [result] if isinstance(result, str) else list(result or ())
            result = {"routed_to": result}
        event = events.Succeeded(step.path, 0, result, call.read, True, call.edits, call.routes)
        return self.send(event)

    def retry(self, step, kind, message, allowed=True):
        policy = step.node.policy.retry
        if allowed and kind != "JoinError" and policy and step.retries < policy.times:
            self.send(events.Retrying(step.path, 0, kind, message, 0))
        else:
            self.send(events.Failed(step.path, 0, kind, message))


def render(value, scope, view):
    """Renders the one template that these tests need, `{{ key }}`."""
    if not (isinstance(value, str) and value.startswith("{{")):
        return value
    try:
        return deepcopy(scope.get(value.strip("{ }"), view))
    except KeyError as error:
        raise DataError(f"{error} is missing") from None
