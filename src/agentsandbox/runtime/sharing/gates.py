"""Shared limits as one run sees them: lanes that are shut until a desk opens them.

An attempt passes its gates after its nodes' own lanes and before the run's slots, and in the order
of their keys. So whoever waits at a gate holds only earlier ones, in any run, and there is no
cycle. Rates come last, so that a start is not delayed once its time has come.
"""

import asyncio
import math
from collections.abc import Mapping
from contextvars import copy_context
from dataclasses import dataclass
from weakref import WeakValueDictionary

from agentsandbox.definition import SharedConcurrency
from agentsandbox.engine.steps import ENDED, LiveStep
from agentsandbox.errors import TemplateError
from agentsandbox.runtime.limits import STRETCH, Lane, Limits, Ticket
from agentsandbox.runtime.sharing.desks import Desk
from agentsandbox.runtime.sharing.paces import PaceDesk
from agentsandbox.runtime.sharing.places import PlaceDesk
from agentsandbox.runtime.sharing.sweeping import entry_key
from agentsandbox.stores import Store

_FRESH_SECONDS = 0.02
_LEAVING_SECONDS = 5


@dataclass(frozen=True, slots=True)
class _Need:
    is_rate: bool
    key: str
    amount: float


class Gate(Lane):
    """For one holder. The steps inside a nested graph go through its gate together."""

    def __init__(self, gates: "Gates", need: _Need, follows: "Gate | None" = None) -> None:
        super().__init__(need.key, None)
        self.gate, self.limit, self.amount = self, 0, need.amount
        self.need, self._gates, self._follows = need, gates, follows
        self.desk: Desk | None = None
        self.opened_at = -math.inf

    def knock(self, ticket: Ticket) -> bool:
        """Whether it may pass at once."""
        gates = self._gates
        if self._follows and gates.loop.time() < self._follows.opened_at + _FRESH_SECONDS:
            return True
        if not (self.desk or gates.closed):
            self.desk = (PaceDesk if self.need.is_rate else PlaceDesk).of(
                gates.store, self.need.key
            )
            self.desk.apply(self, ticket.priority)
            gates.in_use[self] = None
        return False

    def admit(self) -> None:
        gates = self._gates
        self.limit, self.opened_at = math.inf, gates.loop.time()
        gates.loop.call_soon(gates.limits.reopen, self, context=gates.context)

    def fail(self, error: Exception) -> None:
        self._gates.limits.claimant.crash(error)

    def shut_if_idle(self) -> None:
        waiting = (ticket for tickets in self.waiting.values() for ticket in tickets)
        if not self.holders and all(ticket.over for ticket in waiting):
            self.shut()

    def shut(self) -> None:
        if desk := self.desk:
            # A start that has been counted stays counted.
            self.desk, self.limit = None, self.limit if self.need.is_rate else 0
            desk.leave(self)
            del self._gates.in_use[self]
            self._gates.note_leaving(desk)


class Gates:
    def __init__(self, limits: Limits, store: Store) -> None:
        self.limits, self.store, self.loop = limits, store, asyncio.get_running_loop()
        self.in_use: dict[Gate, None] = {}
        self.closed = False
        self.context = copy_context()
        """The run's own, for its steps to start in. A desk serves many runs."""
        self._paced: dict[tuple[str, LiveStep, int], Gate] = {}
        """The rates of nested graphs, which count each attempt at the whole once."""
        self._sweep_at = 256
        self._of_nests = WeakValueDictionary[tuple[str, LiveStep], Gate]()
        self._leaving: set[asyncio.Future[None]] = set()

    def _needed(self, step: LiveStep) -> list[tuple[Lane, LiveStep]]:
        """Raises `TemplateError` for a key that cannot be worked out."""
        found: dict[str, tuple[Gate, LiveStep]] = {}
        at: LiveStep | None = step
        while at:
            for need in _needs(at) if at.node.policy.shared else ():
                # Only the innermost counts, or a step would wait for the place that it is in.
                if need.key not in found:
                    found[need.key] = Gate(self, need) if at is step else self._of(at, need), at
            at = at.frame.owner
        places = [found[key] for key in sorted(found) if not found[key][0].need.is_rate]
        return [*places, *(it for it in reversed(found.values()) if it[0].need.is_rate)]

    def _of(self, nest: LiveStep, need: _Need) -> Gate:
        if not need.is_rate:
            return self._of_nests.setdefault((need.key, nest), Gate(self, need))
        if len(self._paced) > self._sweep_at:
            self._paced = {key: it for key, it in self._paced.items() if key[1].state is not ENDED}
            self._sweep_at = 256 + 2 * len(self._paced)
        return self._paced.setdefault((need.key, nest, nest.attempts), Gate(self, need))

    def around(
        self, step: LiveStep, slots: list[tuple[Lane, LiveStep]]
    ) -> list[tuple[Lane, LiveStep]]:
        """The step's gates, and then its slots."""
        gates = self._needed(step)
        last, holder = gates[-1]
        if slots and holder is step and last.gate and last.gate.need.is_rate:
            # Starts that have queued for a slot would otherwise all go at once.
            slots = [*slots, (Gate(self, last.gate.need, follows=last.gate), step)]
        return gates + slots

    def let_go(self, ticket: Ticket) -> None:
        for lane, _ in ticket.needs[: ticket.held + 1]:
            if lane.gate:
                # Not at once, since the next step of a nested graph may be about to come.
                self.loop.call_soon(lane.gate.shut_if_idle)

    def note_leaving(self, desk: Desk) -> None:
        self._leaving.add(told := desk.caught_up())
        told.add_done_callback(self._leaving.discard)

    def close(self) -> None:
        self.closed = True
        for gate in list(self.in_use):
            gate.shut()

    async def given_back(self) -> None:
        """The event loop may end with the run, and others would wait for its places to expire."""
        if self._leaving:
            await asyncio.wait(self._leaving, timeout=_LEAVING_SECONDS)


def _needs(step: LiveStep) -> list[_Need]:
    needs = []
    for limit, (name, render) in zip(
        step.node.policy.shared, step.node.binding.shared, strict=True
    ):
        key = _as_key(render(step)) if render else None
        if isinstance(limit, SharedConcurrency):
            needs.append(_Need(False, entry_key("concurrency", name, key), limit.limit))
        else:
            needs.append(_Need(True, entry_key("rate", name, key), limit.limit.interval * STRETCH))
    return needs


def _as_key(value: object) -> str:
    if value is None or isinstance(value, Mapping | list | tuple | set):
        kind = "null" if value is None else f"a {type(value).__name__}"
        raise TemplateError(f'the "key" of its limit is {kind}.', "Give it text or a number.")
    return str(value)
