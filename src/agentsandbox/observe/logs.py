"""Events as records of the standard `logging`, and records as JSON."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Any

from agentsandbox.observe.events import RunEvent, Subscription, subscribe
from agentsandbox.observe.redaction import masked, message_of
from agentsandbox.values import to_json

FIELDS = (
    *("event", "pipeline_id", "run_id", "node_id", "step", "module_type", "attempt", "status"),
    *("duration", "error_msg", "error_type", "trace_id", "span_id"),
)
"""Every line has these, as null where they do not apply."""

_IDS = frozenset({"pipeline_id", "run_id", "node_id", "step", "trace_id", "span_id"})
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", *FIELDS}
# Some readers take these for the end of a line, terminals obey others, and UTF-8 lacks the rest.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LEVELS = {"failed": logging.ERROR, "retrying": logging.WARNING}
_VERBS = {
    "run_started": "started",
    "run_resumed": "resumed",
    "retrying": "failed, and will be retried",
    "waiting": "is waiting",
    "partial": "stopped at its limit",
    **{word: f"was {word}" for word in ("answered", "cancelled", "interrupted", "entered")},
    "passed": "was passed by",
    "spent": "made a paid call",
}

_logger = logging.getLogger("agentsandbox.events")


def log_event(event: RunEvent) -> None:
    """A subscriber that logs each event to `agentsandbox.events`, with its fields as attributes."""
    kind, level = event.kind, _LEVELS.get(event.status, logging.INFO)
    # What a step emits is data, and a block has a warning of its own.
    if kind in ("emitted", "blocked") or not _logger.isEnabledFor(level):
        return
    subject = f'Step "{event.step}"' if event.step else f"Run {event.run_id}"
    word = event.status if kind in ("run_stopped", "left", "cancelled") else kind
    message = f"{subject} {_VERBS.get(word, word)}" + (f": {event.error}" if event.error else "")
    # Not through `Logger.log`, which spends most of its time on finding the caller.
    record = _logger.makeRecord(_logger.name, level, __file__, 0, message, (), None)
    record.exc_text = event.traceback
    vars(record).update(
        event=kind,
        pipeline_id=event.pipeline,
        run_id=event.run_id,
        node_id=event.node_id,
        step=event.step or None,
        module_type=event.module_type,
        attempt=event.attempt,
        status=event.status,
        duration=event.duration and round(event.duration, 6),
        error_msg=event.error,
        error_type=event.error_type,
        trace_id=event.trace_id,
        span_id=event.span_id,
    )
    if event.usage:
        vars(record)["model"] = event.usage.model
    if used := event.usage or event.spent:
        vars(record).update(
            input_tokens=used.input_tokens, output_tokens=used.output_tokens, cost=used.cost
        )
    _logger.handle(record)


class JsonFormatter(logging.Formatter):
    """Writes a record of any logger as one line of JSON, with secrets and personal data masked."""

    def __init__(self, *, ensure_ascii: bool = True) -> None:
        super().__init__()
        self._encode = json.JSONEncoder(ensure_ascii=ensure_ascii).encode

    def format(self, record: logging.LogRecord) -> str:
        attributes = vars(record)
        free: dict[str, Any] = {"message": message_of(record)}
        if record.exc_info or record.exc_text:
            free["traceback"] = record.exc_text or self.formatException(record.exc_info)  # type: ignore[arg-type]
        if record.stack_info:
            free["stack"] = record.stack_info
        known = {name: attributes.get(name) for name in FIELDS}
        if extra := attributes.keys() - _STANDARD:
            free |= to_json({name: attributes[name] for name in sorted(extra, key=str)})
        # Anyone else may have put anything under our names.
        if record.name != _logger.name:
            known = to_json(known)
            free |= {name: known[name] for name in FIELDS if known[name] and name not in _IDS}
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="microseconds")
        own = {"time": time, "level": record.levelname.lower(), "logger": record.name}
        line = self._encode({**own, "message": "", **known, **masked(free), **own})
        if line.isascii() and "\x7f" not in line:
            return line
        return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def log_json(handler: logging.Handler | None = None, level: int = logging.INFO) -> Subscription:
    """Logs events, `step.log` and our warnings as JSON, by default to standard error.

    Until the subscription is closed, those records do not go on to the root logger's handlers.
    """
    logger, handler = logging.getLogger("agentsandbox"), handler or logging.StreamHandler()
    before = (logger.level, logger.propagate)

    def restore() -> None:
        logger.removeHandler(handler)
        logger.setLevel(before[0])
        logger.propagate = before[1]

    if not isinstance(handler.formatter, JsonFormatter):
        handler.setFormatter(JsonFormatter())
    logger.addHandler(handler)
    logger.setLevel(level)
    logger.propagate = False
    subscription = subscribe(log_event, data=False)
    subscription.on_close.append(restore)
    return subscription
