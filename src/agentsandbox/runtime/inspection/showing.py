"""Makes the report of a run, with the steps that were asked for."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from agentsandbox.definition.loading import collector_paused
from agentsandbox.engine.batches import Batch
from agentsandbox.engine.events import Succeeded
from agentsandbox.engine.graph import Node
from agentsandbox.engine.steps import LiveStep
from agentsandbox.errors import PermanentError
from agentsandbox.runtime.history import History
from agentsandbox.runtime.inputs import replayed_input
from agentsandbox.runtime.inspection.causes import causes_of
from agentsandbox.runtime.inspection.changes import changes_of
from agentsandbox.runtime.inspection.names import find_row, find_steps
from agentsandbox.runtime.inspection.reports import RunReport, StepReport
from agentsandbox.runtime.inspection.spending import spent_by_node
from agentsandbox.runtime.inspection.standins import readable
from agentsandbox.runtime.inspection.tracing import Trace
from agentsandbox.runtime.rendering import Render, renderer
from agentsandbox.runtime.results import result_of
from agentsandbox.stores import RunInfo
from agentsandbox.templates import compile_expression, compile_value
from agentsandbox.values import snapshot


@dataclass(frozen=True, slots=True)
class Filters:
    step: str | None = None
    row: int | None = None
    key: Any = None
    statuses: Collection[str] = ()
    limit: int | None = None
    alone: bool = False
    """Whether the journal has been narrowed to `row`. Then only the steps are to be trusted."""


def report_of(info: RunInfo, history: History, filters: Filters) -> RunReport:
    with collector_paused():
        history = readable(history)
        row = find_row(history, filters.row, filters.key)
        paths = None if filters.step is None else set(find_steps(history, filters.step, row))
        picker = _Picker(report := RunReport(info), filters, row, paths)
        picker.trace = trace = Trace(history, picker.begun, picker.ended, row, filters.alone)
        try:
            trace.follow()
        except PermanentError as error:
            report.incomplete = str(error)
        result = result_of(trace.run, info.status)
        report.errors, report.causes = result.errors, causes_of(result.errors, history)
    report.revision = history.sources[""].get("provenance", {}).get("revision")
    report.code_changed = history.code_changed
    report.steps = [step for *_, step in picker.kept]
    report.nodes = {node: dict(counts) for node, counts in picker.nodes.items() if node}
    report.rows = None if result.rows is None else dict(result.rows.counts())
    report.questions, report.signals = result.questions, result.signals
    report.wake_at, report.spent, report.refusal = result.wake_at, result.spent, result.refusal
    if ledger := trace.run.ledger:
        report.spent_by_node = spent_by_node(ledger, history.header.batch is not None, row)
        for step in report.steps:
            step.spent = ledger.totals.get(step.path, step.spent)
    if report.seen_by is None:
        report.context = result.context
    return report


class _Picker:
    trace: Trace

    def __init__(
        self, report: RunReport, filters: Filters, row: int | None, paths: set[str] | None
    ) -> None:
        self._report, self._filters, self._row, self._paths = report, filters, row, paths
        self._renderers: dict[tuple[Node, bool], Render] = {}
        self.nodes: dict[str, Counter[str]] = defaultdict(Counter)
        self.kept: list[tuple[int, float, int, int, StepReport]] = []

    def begun(self, report: StepReport, step: LiveStep) -> None:
        """By the time that a step with others inside it has ended, its context has moved on."""
        if report.node not in self.nodes:
            # So that nodes are listed in the order in which they began.
            self.nodes[report.node] = Counter()
        if report.nests and self._filters.limit != 0 and self._is_named(report):
            self._look(report, step)

    def ended(self, report: StepReport, step: LiveStep) -> None:
        statuses, limit = self._filters.statuses, self._filters.limit
        # A process that was killed could not say so in the journal.
        if report.status == "running" and self._report.info.status == "interrupted":
            report.status, report.attempts[-1].cut_off = "ready", not report.nests
        # Its items are counted, and an item's error says all that its row's would.
        if not (type(step) is Batch and step.results):
            self.nodes[report.node][report.status] += 1
        if not self._is_named(report) or (statuses and report.status not in statuses):
            return
        if not report.node and self._paths is None and self._row is None:
            return
        self._report.matched += 1
        place = (report.row or 0, report.ready_at, report.path.count("/"), self._report.matched)
        if limit is None or len(self.kept) < limit or (limit and place < self.kept[-1][:4]):
            if not report.nests or report.started_at is None:
                self._look(report, step)
            insort(self.kept, (*place, report))
            if limit is not None:
                del self.kept[limit:]

    def _is_named(self, report: StepReport) -> bool:
        in_row = self._row is None or report.row == self._row
        return in_row and (self._paths is None or report.path in self._paths)

    def _look(self, report: StepReport, step: LiveStep) -> None:
        spec = step.node.spec
        try:
            report.input = self._input(step) if report.node else step.input
        except (PermanentError, LookupError):
            written = spec.for_each if type(step) is Batch else spec.input
            report.input, report.input_known = written or spec.input_from_context, False
        if self._paths and len(self._paths) == 1:
            self._report.seen_by = report.path
            self._report.context = snapshot(step.scope.listing(step.view, strict=False))
            if type(event := self.trace.event) is Succeeded and event.path == report.path:
                self._report.changes = changes_of(step, event, report.output)

    def _input(self, step: LiveStep) -> Any:
        """The journal has no inputs, since the context that they come from is in it."""
        spec, listed = step.node.spec, type(step) is Batch
        if listed or spec.has_input:
            if (place := (step.node, listed)) not in self._renderers:
                source = compile_expression(spec.for_each) if listed else compile_value(spec.input)
                # With no folder, since today's environment need not be what the step saw.
                self._renderers[place] = renderer(source, None, frozenset())
            return self._renderers[place](step)
        return replayed_input(step)
