"""What the outside world did in a stored run, as the entries of a case."""

from collections import defaultdict
from typing import Any

from agentsandbox.engine import events as on
from agentsandbox.engine.graph import MODULE
from agentsandbox.engine.restoring import restored
from agentsandbox.engine.steps import LiveStep
from agentsandbox.errors import DataError
from agentsandbox.runtime.context import NEXT_TARGET
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.history import History, Replay
from agentsandbox.runtime.inspection.standins import readable_source
from agentsandbox.testing.taken import is_beginning, node_path
from agentsandbox.values import fields_of, patch, snapshot

Entry = dict[str, Any]
_NEVER = "365d"


class Recorded:
    """Each entry has the time that it took, under `delay` or `after`. It imports nothing."""

    def __init__(self, history: History) -> None:
        self.steps: dict[str, dict[str, None]] = defaultdict(dict)
        """For each node, the paths of its steps."""
        self.types: dict[str, str | None] = {}
        self.calls: dict[str, list[Entry]] = {}
        """For each step that called a module, what its attempts came to."""
        self.answers: dict[str, Entry | None] = {}
        self.signals: list[Entry] = []
        self.hung: set[int] = set()
        """The identities of the calls that never returned, which need their `delay`."""
        self.faults: dict[str, str] = {}
        """For a node, why no mock can do as its module did."""
        self._since: dict[str, float] = {}
        self._heard: dict[str, on.Heard] = {}
        self._start = 0.0
        replay = Replay(history, bound=False)
        self.run = replay.run
        self._secrets = replay.secrets
        for event in history.events(strict=False):
            self._start = self._start or event.at
            if type(event) is on.Defined:
                event.source = readable_source(event.source)
            if step := replay.step_of(event):
                self._note(step, event)
                replay.apply(event)
            elif type(event) is on.Failed:
                # A retry of the run has set the failure aside.
                self.calls.pop(event.path, None)

    def _note(self, step: LiveStep, event: on.Event) -> None:
        if type(event) is on.Overridden:
            raise DataError("it is a fork, with values that were changed on the way")
        path, node = step.path, node_path(step, bool(self.run.batch))
        if node and is_beginning(step, event):
            self.steps[node][path], self.types[node] = None, step.node.spec.type
            self._secrets.note(step)
        if not node or type(step) is not LiveStep or step.node.kind is not MODULE:
            return
        if type(event) is on.Started:
            calls = self.calls.setdefault(path, [])
            # An attempt that a crash cut off is replaced by the next.
            if not (calls and id(calls[-1]) in self.hung and path in self._since):
                calls.append({"delay": _NEVER})
                self.hung.add(id(calls[-1]))
            self._since[path] = event.at
        elif type(event) is on.Waiting and event.wait["ask"] is not None:
            self.answers[path] = None
        elif type(event) is on.Heard and event.by:
            self._heard[path] = event
        elif isinstance(event, on.Succeeded | on.Failed | on.Retrying) and path in self._since:
            self._end(step, node, event, round(event.at - self._since.pop(path), 3))

    def _end(
        self, step: LiveStep, node: str, event: on.Succeeded | on.Failed | on.Retrying, took: float
    ) -> None:
        call, timeout = self.calls[step.path][-1], step.node.policy.timeout
        if isinstance(event, on.Succeeded):
            result = snapshot(restored(step, event) if event.patches else event.result)
            call.update(result=result, delay=took)
            if writes := self._writes(step, node, event, result):
                call["writes"] = writes
            if heard := self._heard.pop(step.path, None):
                self._hear(step, heard, result or {})
        elif timeout and event.message == Fault.timeout(timeout).message:
            return
        else:
            call.update(error=event.message, error_type=event.type, delay=took)
            if type(event) is on.Failed:
                call["permanent"] = True
        self.hung.discard(id(call))

    def _hear(self, step: LiveStep, heard: on.Heard, values: Any) -> None:
        if (name := step.wait["signal"]) is None:
            after = round(max(0, heard.sent_at - step.wait["since"]), 3)
            self.answers[step.path] = {"values": values, "after": after}
        else:
            after = round(max(0, heard.sent_at - self._start), 3)
            self.signals.append({"name": name, "values": values, "after": after})

    def _writes(self, step: LiveStep, node: str, event: on.Succeeded, result: Any) -> Entry:
        writes = {}
        for key, how, value in event.edits:
            if how == on.DELETE:
                self.faults[node] = f'it deletes "{key}" from the context'
            else:
                writes[key] = snapshot(patch(step.get(key), value) if how == on.PATCH else value)
        fields = result if isinstance(result, dict) else fields_of(result) or {}
        if event.routes and "routed_to" not in fields:
            writes[NEXT_TARGET] = list(event.routes)
        return writes
