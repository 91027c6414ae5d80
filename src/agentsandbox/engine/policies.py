"""Fills in a node's settings from the pipeline's defaults, and then from the engine's."""

import math
from functools import lru_cache
from typing import Any

from agentsandbox.definition import Goto, Retry, Settings, SharedConcurrency, SharedRate
from agentsandbox.engine.graph import MODULE, Node, Policy

DEFAULT_TIMEOUT = 300.0
DEFAULT_ITEMS_AT_ONCE = 64
DEFAULT_MAX_FAILURES = 50


def policy_of(node: Node, defaults: Settings) -> Policy:
    spec, works = node.spec, node.kind is MODULE

    def setting(name: str, inherit: bool = True) -> Any:
        own = getattr(spec, name)
        return getattr(defaults, name) if own is None and inherit else own

    # A default meant for each step would multiply if it also held for a node that nests them.
    retry, timeout = setting("retry", works), setting("timeout", works)
    rate, on_error = setting("rate_limit", works), setting("on_error") or "abort"
    if isinstance(on_error, Goto):
        on_error = "goto" if any(edge.handles for edge in node.edges) else "abort"
    concurrency, max_failures = setting("concurrency", works), setting("max_failures")
    shared: tuple[SharedConcurrency | SharedRate, ...] = ()
    if type(concurrency) is SharedConcurrency:
        shared = (concurrency,)
        concurrency = max(concurrency.limit, DEFAULT_ITEMS_AT_ONCE) if node.for_each else None
    if type(rate) is SharedRate:
        shared, rate = (*shared, rate), None
    if node.for_each:
        concurrency = concurrency or DEFAULT_ITEMS_AT_ONCE
        if max_failures is None and on_error != "continue":
            max_failures = DEFAULT_MAX_FAILURES
    once = bool(setting("at_most_once", works))
    return _shared_policy(
        None if once else retry or (_default_retry() if works and not node.routes else None),
        retry is not None,
        finite(timeout or (DEFAULT_TIMEOUT if works else None)),
        on_error,
        setting("run_in", works),
        setting("priority") or 0,
        concurrency,
        rate.interval if rate else 0,
        max_failures,
        setting("cache", works) or 0,
        once,
        shared,
    )


_shared_policy = lru_cache(maxsize=256)(Policy)
_default_retry = lru_cache(Retry)


def finite(seconds: float | None) -> float | None:
    return None if seconds == math.inf else seconds
