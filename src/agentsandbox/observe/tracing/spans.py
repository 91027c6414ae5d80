"""Turns events into spans, and makes an attempt's span the current one."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import (
    Link,
    NonRecordingSpan,
    Span,
    SpanContext,
    SpanKind,
    StatusCode,
    TraceFlags,
)
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from agentsandbox.observe.events import RunEvent, subscribe
from agentsandbox.observe.tracing import genai
from agentsandbox.observe.tracing.ids import Origin, new_span_id

_W3C = TraceContextTextMapPropagator()
_WORKER_FLUSH_MILLISECONDS = 2000


class _GivenIds(threading.local):
    """Stands in for the SDK's id generator, so that a span has the ids that its events have."""

    event: RunEvent

    def generate_trace_id(self) -> int:
        return int(self.event.trace_id, 16)

    def generate_span_id(self) -> int:
        return int(self.event.span_id, 16)

    def is_trace_id_random(self) -> bool:
        return False


class Spans:
    def __init__(self) -> None:
        self._ids = _GivenIds()
        # A copy, so that the application's own spans keep their generator.
        self._tracer: Any = copy(trace.get_tracer("agentsandbox"))
        if hasattr(self._tracer, "id_generator"):
            self._tracer.id_generator = self._ids
        self._open: dict[str, Span] = {}
        self._origins: dict[str, Origin] = {}
        """Of the runs that are about to begin, by the id of their span."""
        self.subscription = subscribe(self._follow, data=False)

    def origin(self, named: bool) -> Origin | None:
        """For a new run; None if it can be derived. An id that a caller chose may come again."""
        if (caller := _caller()).is_valid:
            ids = f"{caller.trace_id:032x}", f"{caller.span_id:016x}"
            return Origin(*ids, caller.trace_flags.sampled)
        return Origin.random() if named else None

    def expect(self, span_id: str, origin: Origin) -> None:
        self._origins[span_id] = origin

    @contextmanager
    def current(self, span_id: str) -> Iterator[None]:
        token = context.attach(trace.set_span_in_context(self._span(span_id)))
        try:
            yield
        except GeneratorExit:
            # The collector is closing a task whose loop is gone, from some other context.
            raise
        except BaseException:
            context.detach(token)
            raise
        context.detach(token)

    def headers(self, span_id: str) -> dict[str, str]:
        return _headers(self._span(span_id))

    def refine(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Those of the current span instead, if a module has begun one in the same trace."""
        own = _headers(trace.get_current_span())
        same = own.get("traceparent", "")[:35] == headers["traceparent"][:35]
        return own if same else dict(headers)

    def _span(self, span_id: str) -> Span:
        return self._open.get(span_id, trace.INVALID_SPAN)

    def _follow(self, event: RunEvent) -> None:
        kind = event.kind
        if kind in ("run_started", "run_resumed"):
            self._begin_run(event)
        elif kind in ("started", "entered"):
            self._begin(event, event.at)
        elif kind == "spent":
            self._add_call(event)
        elif kind == "blocked":
            seconds = {"agentsandbox.seconds": event.duration or 0.0}
            self._ongoing(event).add_event(kind, seconds, _nanoseconds(event.at))
        elif kind not in ("emitted", "answered", "passed"):
            _end(self._ongoing(event), event)
            self._open.pop(event.span_id, None)

    def _add_call(self, event: RunEvent) -> None:
        """An attempt may make several calls, so each has a span of its own inside it."""
        if not (event.usage and (parent := self._open.get(event.span_id))):
            return
        name, attributes = genai.chat(event.usage)
        self._ids.event = replace(event, span_id=new_span_id())
        began = _nanoseconds(event.at - (event.duration or 0))
        inside = trace.set_span_in_context(parent, Context())
        span = self._tracer.start_span(name, inside, SpanKind.CLIENT, attributes, start_time=began)
        span.end(_nanoseconds(event.at))

    def _ongoing(self, event: RunEvent) -> Span:
        """A wait may outlast many processes, so its span is made by the one that sees it end."""
        if event.span_id not in self._open:
            self._begin(event, event.at - (event.duration or 0))
        return self._span(event.span_id)

    def _begin(self, event: RunEvent, at: float) -> None:
        # A run that began before tracing did has no spans.
        if parent := self._open.get(event.parent_span_id):
            name = f"wait {event.node_id}" if event.about == "wait" else event.node_id or ""
            self._start(event, name, trace.set_span_in_context(parent, Context()), at, [])

    def _begin_run(self, event: RunEvent) -> None:
        if not (origin := self._origins.pop(event.span_id, None)):
            return
        name, links = f"run {event.pipeline}", []
        parent = _under(origin.trace_id, origin.caller, origin.sampled)
        if event.kind == "run_resumed":
            # The sampler is asked what it said of the first span, so a trace is whole or absent.
            sampled = origin.sampled
            if sampler := getattr(self._tracer, "sampler", None):
                verdict = sampler.should_sample(parent, int(origin.trace_id, 16), name)
                sampled = verdict.decision.is_sampled()
            parent = _under(origin.trace_id, event.parent_span_id, sampled)
            name = f"resume {event.pipeline}"
            links = [Link(caller)] if (caller := _caller()).is_valid else []
        elif origin.caller == f"{(caller := _caller()).span_id:016x}":
            # The span itself also has the `tracestate`.
            parent = trace.set_span_in_context(NonRecordingSpan(caller), Context())
        self._start(event, name, parent, event.at, links)

    def _start(
        self, event: RunEvent, name: str, parent: Context, at: float, links: list[Link]
    ) -> None:
        about = {
            "agentsandbox.pipeline": event.pipeline,
            "agentsandbox.run_id": event.run_id,
            "agentsandbox.about": event.about,
            "agentsandbox.step": event.step,
            "agentsandbox.node_id": event.node_id,
            "agentsandbox.module_type": event.module_type,
            "agentsandbox.attempt": event.attempt,
        }
        attributes = {key: value for key, value in about.items() if value}
        if naming := genai.of_step(event):
            name, attributes = naming[0], attributes | naming[1]
        self._ids.event = event
        self._open[event.span_id] = self._tracer.start_span(
            name, parent, attributes=attributes, links=links, start_time=_nanoseconds(at)
        )


@contextmanager
def continued(headers: Mapping[str, str], flush: bool = True) -> Iterator[None]:
    """`flush` is for a process that may be killed at any time after its attempt."""
    token = context.attach(_W3C.extract(headers, Context()))
    try:
        yield
    finally:
        context.detach(token)
        if flush and (send := getattr(trace.get_tracer_provider(), "force_flush", None)):
            send(_WORKER_FLUSH_MILLISECONDS)


def _end(span: Span, event: RunEvent) -> None:
    at = _nanoseconds(event.at)
    span.set_attribute("agentsandbox.status", event.status)
    if spent := event.spent:
        # Not under the GenAI names, which a backend would add to those of the calls.
        span.set_attributes({"agentsandbox.tokens": spent.tokens, genai.COST: spent.cost})
    if event.status in ("failed", "retrying"):
        span.set_status(StatusCode.ERROR, event.error)
        span.set_attribute("error.type", event.error_type or "_OTHER")
        if event.about != "run":
            told = {"type": event.error_type, "message": event.error, "stacktrace": event.traceback}
            span.add_event("exception", {f"exception.{k}": v for k, v in told.items() if v}, at)
    span.end(at)


def _caller() -> SpanContext:
    """The active span, else the one that whoever started this process has passed on."""
    if (active := trace.get_current_span().get_span_context()).is_valid:
        return active
    carrier = {name: os.environ.get(name.upper(), "") for name in ("traceparent", "tracestate")}
    return trace.get_current_span(_W3C.extract(carrier, Context())).get_span_context()


def _under(trace_id: str, span_id: str, sampled: bool) -> Context:
    if not span_id:
        return Context()
    flags = TraceFlags(TraceFlags.SAMPLED if sampled else TraceFlags.DEFAULT)
    parent = SpanContext(int(trace_id, 16), int(span_id, 16), True, flags)
    return trace.set_span_in_context(NonRecordingSpan(parent), Context())


def _headers(span: Span) -> dict[str, str]:
    headers: dict[str, str] = {}
    _W3C.inject(headers, trace.set_span_in_context(span, Context()))
    return headers


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
