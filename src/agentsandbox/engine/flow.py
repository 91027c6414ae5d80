"""What follows from a step's end: the steps that it makes ready, and the frames that it ends."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from agentsandbox.engine import outcomes
from agentsandbox.engine.batches import Batch
from agentsandbox.engine.failures import Failure
from agentsandbox.engine.frames import NONE_TAKEN, Frame, Taken
from agentsandbox.engine.graph import Edge, Wire
from agentsandbox.engine.outcomes import Writes
from agentsandbox.engine.scope import ERRORS
from agentsandbox.engine.steps import BACKOFF, CLOSING, ENDED, FAILING, OPEN, LiveStep, Loop, Nest
from agentsandbox.engine.stopping import Stopping, stop
from agentsandbox.engine.unfinished import failures_inside, named, row_so_far, written_so_far
from agentsandbox.engine.writes import MISSING, Author, Write
from agentsandbox.errors import DataError

Status = Literal["succeeded", "failed", "cancelled"]


@dataclass(slots=True)
class Ending:
    status: Status
    result: Any
    errors: list[str]
    failure: Failure | None

    @property
    def traceback(self) -> str:
        return self.failure.traceback if self.failure else ""


class Flow(Stopping):
    """Only `close` raises, and only before it has changed anything."""

    root: Nest
    ending: Ending | None

    def succeed(self, step: LiveStep, result: Any, writes: Writes) -> None:
        """For a step that does not route."""
        self.commit(step, result, writes)
        if step.node.ends:
            self.end_early(step)
            return self.leave(step, NONE_TAKEN)
        return self.leave(step, dict.fromkeys(step.node.follows, result))

    def commit(self, step: LiveStep, result: Any, writes: Writes) -> None:
        node, scope = step.node, step.scope
        stale = node.output_key
        if stale in self.keys and not (
            stale in writes or stale in scope.reducers or scope.find(stale, step.view) is MISSING
        ):
            writes[stale] = Write(MISSING, Author(step.path, node, result, (), True))
        scope.outputs[node.id] = result
        if writes:
            self.keys.update(writes)
            scope.commit(node.label, step.view, writes)

    def leave(self, step: LiveStep, taken: Taken, doom: Collection[Failure] = ()) -> None:
        """Ends a step, and resolves its edges."""
        frame, wires = step.frame, step.node.wires
        step.state = ENDED
        del self.steps[step.path], frame.steps[step.node]
        if len(wires) == 1 and not frame.stopping:
            edge, target = wires[0]
            if target and target.plain and edge in taken:
                return self.begin(frame, target, taken)
        if step.node.exits and not (frame.stopping or frame.ended):
            frame.leaving |= taken
            wires = ()
        return self._follow(frame, wires, taken, doom)

    def _follow(
        self, frame: Frame, wires: Sequence[Wire], taken: Taken, doom: Collection[Failure]
    ) -> None:
        idle = None
        if wires and not (frame.stopping or frame.ended):
            ready = frame.resolve(wires, taken, doom)
            while frame.cancelled:
                self.drop(frame.cancelled.pop())
            if frame.failures:
                idle = stop(frame)
            else:
                for node, live in ready.items():
                    self.begin(frame, node, live)
        if not frame.steps:
            if type(owner := frame.owner) is Loop:
                self._end_pass(owner, frame)
            elif type(owner) is Nest:
                self._end_graph(owner, frame)
        return self._wind_down(idle) if idle else None

    def fail(self, step: LiveStep, failure: Failure, result: Any = None) -> None:
        """Applies `on_error`. Only a batch has a `result` even so."""
        if step is self.root:
            return self.end_run("failed", failure)
        so_far = row_so_far(step)
        self.drop_children(step)
        if step.batch:
            step.batch.note_failure(step.index, failure)
            self.release_held(step.batch)
            return self.end_item(step, step.batch, so_far, None)
        node, on_error = step.node, step.node.policy.on_error
        if on_error == "abort" or (isinstance(step, Batch) and step.closed):
            return self._abort(step, named(step, failure))
        result = result if on_error == "continue" else None
        try:
            writes = {} if result is None else outcomes.batch_writes(step, result)
            outcomes.add_failure(writes, step, named(step, failure))
        except DataError as error:
            return self._abort(step, named(step, Failure.together([failure, Failure.of(error)])))
        taken = dict.fromkeys(node.follows, result) if on_error == "continue" else NONE_TAKEN
        if on_error == "goto":
            report = {"node": node.id, "message": failure.message, "type": failure.type}
            taken = {edge: report | {"input": step.input} for edge in node.edges if edge.handles}
        self.commit(step, result, writes)
        return self.leave(step, taken)

    def _abort(self, step: LiveStep, failure: Failure) -> None:
        if step.node.racing:
            return self.leave(step, NONE_TAKEN, [failure])
        step.frame.failures[step.node.rank] = failure
        idle = stop(step.frame)
        self.leave(step, NONE_TAKEN)
        return self._wind_down(idle)

    def _wind_down(self, idle: list[LiveStep]) -> None:
        """Ends the waiting steps of stopped frames. What holds them then ends in the usual way."""
        for step in idle:
            if step.state is ENDED:
                continue
            self.commands.append(step)
            if step.state is FAILING and step.failure:
                self.fail(step, step.failure)
            elif step.state is OPEN and isinstance(step, Batch):
                self.end_batch(step)
            else:
                self.abandon(step)

    def abandon(self, step: LiveStep) -> None:
        """Ends a step with no outcome, since its frame is stopping."""
        if step.state is BACKOFF:
            self.wake(step)
        if step.batch:
            step.batch.abandoned.add(step.index)
            self.end_item(step, step.batch, row_so_far(step), None)
        else:
            self.leave(step, NONE_TAKEN)

    def _end_graph(self, nest: Nest, frame: Frame) -> None:
        self.commands.append(nest)
        try:
            if not frame.stopping:
                if frame.scope.doubtful:
                    frame.scope.check(frame.final_view())
                if nest.node.has_output or (nest.plan and nest.plan.root.has_output):
                    nest.state = CLOSING
                    return None
                return self.close(nest, None)
        except DataError as error:
            frame.fail_at_end(Failure.of(error))
        if not frame.failures:
            return self.abandon(nest)
        nest.state, nest.failure = FAILING, Failure.together(failures_inside(nest))
        retries = nest.node.policy.retry and not nest.frame.stopping
        return None if retries else self.fail(nest, nest.failure)

    def close(self, nest: Nest, output: tuple[Any] | None, read: Collection[str] = ()) -> None:
        """Ends a nested graph that has succeeded, with its rendered `output` if it has one."""
        if nest is self.root:
            return self.end_run("succeeded", output=output)
        result, writes = outcomes.nest_outcome(nest, output, read)
        nest.inner = None
        if nest.batch:
            return self.end_item(nest, nest.batch, result, writes)
        return self.succeed(nest, result, writes)

    def _end_pass(self, loop: Loop, frame: Frame) -> None:
        try:
            frame.scope.end_pass(frame.final_view(), not frame.stopping)
        except DataError as error:
            frame.fail_at_end(Failure.of(error))
            frame.scope.end_pass(frame.final_view(), strict=False)
        again: dict[Edge, Any] = {}
        for edge, value in frame.leaving.items():
            (again if edge in frame.graph.back else loop.taken)[edge] = value
        if again and not (frame.stopping or frame.ended):
            if loop.passes < loop.node.max_passes:
                self.begin_pass(loop, frame.scope, again)
                return None
            frame.fail_at_end(loop.too_long())
        failures = failures_inside(loop)
        loop.inner = None
        loop.scope.outputs.update(frame.scope.earlier or {})
        loop.scope.commit(loop.node.label, loop.view, frame.scope.carried or {})
        if failures:
            return self._abort(loop, Failure.together(failures))
        if frame.ended:
            self.end_early(loop)
            return self.leave(loop, NONE_TAKEN)
        return self.leave(loop, loop.taken)

    def end_item(self, item: LiveStep, batch: Batch, result: Any, writes: Writes | None) -> None:
        """`writes` is None unless the item succeeded."""
        index = item.index
        item.state = ENDED
        del self.steps[item.path], batch.live[index]
        batch.results[index] = result
        if writes is not None:
            if index >= batch.proven:
                batch.proven = index + 1
                if batch.resting:
                    self.commands.append(batch)
            if writes and not batch.winners:
                for key, write in writes.items():
                    batch.given.setdefault(key, {})[index] = write
            if batch.node.first and batch.node.first == batch.successes:
                batch.winners = batch.succeeded()
                if not batch.node.finish_rest:
                    self.drop_children(batch)
                    return self.end_batch(batch)
                if batch.live or not batch.exhausted:
                    return self._go_on(batch)
        return self.end_batch(batch) if not batch.live and batch.exhausted else None

    def _go_on(self, batch: Batch) -> None:
        """The node succeeds. Its step stays in the frame, which so waits for the other items."""
        results = batch.output
        try:
            writes = outcomes.batch_writes(batch, results)
        except DataError:
            # `end_batch` meets it again, and fails the node when that cuts no item short.
            return
        batch.gone_on = True
        self.commit(batch, results, writes)
        self._follow(batch.frame, batch.node.wires, dict.fromkeys(batch.node.follows, results), ())

    def end_batch(self, batch: Batch) -> None:
        if batch.gone_on:
            self.drop(batch)
            return self._follow(batch.frame, (), NONE_TAKEN, ())
        self.commands.append(batch)
        whole = len(batch.results) == len(batch.items) and not batch.abandoned
        if not batch.winners:
            failures = failures_inside(batch) if batch.failures else []
            failures += [batch.too_many()] if batch.closed else []
            if batch.node.first and whole:
                batch.failure = batch.too_few()
                failures.append(batch.failure)
            if failures:
                return self.fail(batch, Failure.together(failures), batch.output if whole else None)
            if not whole:
                return self.abandon(batch)
        results = None if batch.of_rows else batch.output
        try:
            writes = outcomes.batch_writes(batch, results)
        except DataError as error:
            batch.failure = Failure.of(error)
            return self.fail(batch, batch.failure)
        return self.succeed(batch, results, writes)

    def end_run(
        self, status: Status, failure: Failure | None = None, output: tuple[Any] | None = None
    ) -> None:
        frame = self.root.inner
        scope, view = (frame.scope, frame.final_view()) if frame else (self.root.scope, ())
        if status == "succeeded":
            result = output[0] if output else scope.listing(view)
        else:
            result = written_so_far(frame) if frame else scope.listing(view)
        errors = scope.errors(view) if ERRORS in self.keys else []
        if failure:
            errors += failure.messages
        if status != "succeeded":
            self.drop_children(self.root)
        self.ending = Ending(status, result, errors, failure)
        self.root.state, self.root.inner = ENDED, None
        self.steps.clear()
