"""Runs with logs, metrics or traces on. The answer is the number of steps that those recorded."""

import json
import logging
import tempfile
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import cache
from pathlib import Path
from typing import Any

from agentsandbox import log_json, serve_metrics
from benchmarks.workloads import Answer, Run, unique_name


def logged(chain: Run, closing: AsyncExitStack) -> Run:
    folder = closing.enter_context(tempfile.TemporaryDirectory(prefix="agentsandbox-benchmark-"))

    async def run() -> Answer:
        path = Path(folder, unique_name())
        with log_json(handler := logging.FileHandler(path)):
            await chain()
        handler.close()
        return lambda: sum(
            json.loads(line)["event"] == "succeeded" for line in path.read_text().splitlines()
        )

    return run


def metered(chain: Run) -> Run:
    async def run() -> Answer:
        await chain()
        return since_last

    since_last = _growth(_attempts_counter())
    return run


def traced(chain: Run, collector: str) -> Run:
    provider, delivered = _tracing(collector)

    async def run() -> Answer:
        await chain()
        provider.force_flush()
        # One span is the run's own.
        return lambda: since_last() - 1

    since_last = _growth(lambda: sum(delivered))
    return run


def _growth(total: Callable[[], int]) -> Callable[[], int]:
    last = total()

    def since_last() -> int:
        nonlocal last
        before, last = last, total()
        return last - before

    return since_last


@cache
def _attempts_counter() -> Callable[[], int]:
    from prometheus_client import REGISTRY

    serve_metrics(None)
    return lambda: sum(
        int(sample.value)
        for family in REGISTRY.collect()
        for sample in family.samples
        if sample.name == "agentsandbox_attempts_total"
    )


@cache
def _tracing(collector: str) -> tuple[Any, list[int]]:
    """The process's provider, and the size of each batch that the collector has taken."""
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult

    delivered: list[int] = []

    class Exporter(OTLPSpanExporter):
        def export(self, spans: Any) -> SpanExportResult:
            if (result := super().export(spans)) is SpanExportResult.SUCCESS:
                delivered.append(len(spans))
            return result

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(Exporter(endpoint=collector)))
    trace.set_tracer_provider(provider)
    return provider, delivered
