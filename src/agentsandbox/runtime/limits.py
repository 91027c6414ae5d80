"""Concurrency, rates and priority: which attempts may start, and when an item may be opened.

Every limit is a lane. An attempt takes a place in each lane that applies to it, outermost first,
so that no two can hold each other up. An item or a nested graph has its place only while
something inside it is queued or running, and so holds none while it waits for a retry.
"""

import asyncio
import math
import os
from collections.abc import Hashable, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING, Any, Protocol

from agentsandbox.engine.batches import Batch
from agentsandbox.engine.steps import LiveStep, Nest
from agentsandbox.stores import Store

if TYPE_CHECKING:
    from agentsandbox.runtime.sharing.gates import Gate, Gates

MAX_WORKERS = max(8, getattr(os, "process_cpu_count", os.cpu_count)() or 1)
"""Of processes. The wait for one is spent here, where it does not count towards a timeout."""

SUSPECT_AFTER = 3
"""After this many crashes a step runs apart from other suspects, to find the one at fault."""

# Timers fire up to this late. Making it up keeps high rates, and the stretch keeps them legal.
CATCH_UP = 0.002
STRETCH = 1.002


class Ticket:
    """The claim of an attempt, or of a batch that has items to open."""

    __slots__ = ("held", "needs", "over", "priority", "step")

    step: LiveStep
    needs: "Sequence[tuple[Lane, LiveStep]]"
    """Each lane, with the step in whose name the place is held."""
    held: int
    priority: int
    over: bool


class Lane:
    gate: "Gate | None" = None
    """Itself, if it stands for a limit that runs share."""

    def __init__(self, key: Hashable, limit: int | None, interval: float = 0) -> None:
        self.key, self.limit, self.interval = key, limit or math.inf, interval * STRETCH
        self.holders: dict[LiveStep, int] = {}
        self.queue: list[tuple[int, int, LiveStep]] = []
        self.waiting: dict[LiveStep, list[Ticket]] = {}
        self.batches: dict[Ticket, None] = {}
        self.next_start = -math.inf
        self.pacer: Ticket | None = None
        """Has taken the next start but is held up further on; the interval runs from its start."""
        self.timer: asyncio.TimerHandle | None = None


class Claimant(Protocol):
    def start(self, attempt: Any) -> None:
        """An attempt that had to wait has all its places."""

    def wants_item(self, batch: Batch) -> bool: ...

    def open_item(self, batch: Batch) -> None: ...

    def wake(self) -> None:
        """Time has passed, so there is something to settle."""

    def crash(self, error: BaseException) -> None: ...


class Limits:
    """Claims take effect in `settle`, once all the steps that are ready have made theirs."""

    def __init__(self, claimant: Claimant, store: Store) -> None:
        self._store = store
        self.gates: Gates | None = None
        self.claimant, self._loop = claimant, asyncio.get_running_loop()
        self._lanes: dict[Hashable, Lane] = {}
        self._arrived: list[Ticket] = []
        self._leaving: list[Ticket] = []
        self._changed: dict[Lane, None] = {}
        self._order = count()
        self.feeding: dict[LiveStep, Ticket] = {}
        self.unsettled = False

    def request(self, ticket: Ticket) -> bool:
        """Whether no limit applies, so that the attempt may start at once.

        Raises `TemplateError` if the key of a shared limit cannot be worked out.
        """
        step = ticket.step
        is_batch = type(step) is Batch
        holds, caps, priority, shared = [], [], 0, False
        at: LiveStep | None = step
        while at:
            policy = at.node.policy
            priority = priority or policy.priority
            if policy.shared:
                shared = True
            if (policy.concurrency or policy.interval) and not (is_batch and at is step):
                holds.append((self._lane_of(at), at))
            if type(at) is Nest and at.plan and (cap := at.plan.definition.spec.concurrency):
                caps.append((self._lane(at, cap), step))
            at = at.frame.owner
        if step.node.policy.run_in == "process":
            caps.insert(0, (self._lane("processes", MAX_WORKERS), step))
        if step.crashes >= SUSPECT_AFTER and step.node.policy.run_in != "worker":
            caps.append((self._lane("suspects", 1), step))
        if shared and not is_batch:
            caps = (self.gates or self._new_gates()).around(step, caps)
        if not (holds or caps or is_batch):
            return True
        holds.reverse()
        ticket.needs, ticket.priority = holds + caps if caps and not is_batch else holds, priority
        self._arrived.append(ticket)
        self.unsettled = True
        return False

    def release(self, ticket: Ticket) -> None:
        self._leaving.append(ticket)
        self.unsettled = True

    def feed(self, batch: Batch) -> None:
        """Opens the batch's items as there is room for them."""
        if batch not in self.feeding and self.claimant.wants_item(batch):
            ticket = self.feeding[batch] = Ticket()
            ticket.step, ticket.held, ticket.over = batch, 0, False
            self.request(ticket)

    def forget(self, batch: LiveStep) -> None:
        if ticket := self.feeding.pop(batch, None):
            ticket.over = True
            self._lane_of(batch).batches.pop(ticket, None)
            self.release(ticket)

    def settle(self) -> None:
        """Starts all that may start, and opens at most one item, whose steps then make claims."""
        if arrived := self._arrived:
            self._arrived = []
            if len(arrived) > 1:
                arrived.sort(key=lambda ticket: -ticket.priority)
            for ticket in arrived:
                if not ticket.over:
                    self._proceed(ticket)
        if leaving := self._leaving:
            self._leaving = []
            for ticket in leaving:
                self._let_go(ticket)
        changed = self._changed
        while changed:
            lane, _ = changed.popitem()
            if self._refill(lane):
                changed[lane] = None
                return
        self.unsettled = bool(self._leaving)

    def holds_run(self) -> bool:
        return bool(self.feeding)

    def close(self) -> None:
        for lane in self._lanes.values():
            if lane.timer:
                lane.timer.cancel()
        if self.gates:
            self.gates.close()

    def reopen(self, lane: Lane) -> None:
        """Its time has come, or its shared limit has let it in."""
        lane.timer, self._changed[lane], self.unsettled = None, None, True
        self.claimant.wake()

    def _new_gates(self) -> "Gates":
        from agentsandbox.runtime.sharing.gates import Gates

        self.gates = Gates(self, self._store)
        # In place of a test that every attempt under a plain limit would pay for.
        self._let_go = self._let_go_of_gates_too  # type: ignore[method-assign]
        return self.gates

    def _lane(self, key: Hashable, limit: int | None, interval: float = 0) -> Lane:
        if key not in self._lanes:
            self._lanes[key] = Lane(key, limit, interval)
        return self._lanes[key]

    def _lane_of(self, step: LiveStep) -> Lane:
        # By depth too, or a pipeline that nests itself would wait for the place that it holds.
        key, policy = (step.node, step.path.count("/")), step.node.policy
        return self._lanes.get(key) or self._lane(key, policy.concurrency, policy.interval)

    def _has_room(self, lane: Lane) -> bool:
        if len(lane.holders) >= lane.limit:
            return False
        if not lane.interval:
            return True
        due = not lane.pacer and self._loop.time() >= lane.next_start
        if not (due or lane.pacer or lane.timer):
            lane.timer = self._loop.call_at(lane.next_start, self.reopen, lane)
        return due

    def _proceed(self, ticket: Ticket) -> None:
        for lane, holder in ticket.needs[ticket.held :]:
            if (
                holder in lane.holders
                or (not lane.queue and self._has_room(lane))
                or (lane.gate and lane.gate.knock(ticket))
            ):
                self._take(lane, holder, ticket)
                continue
            if holder not in lane.waiting:
                heappush(lane.queue, (-ticket.priority, next(self._order), holder))
            lane.waiting.setdefault(holder, []).append(ticket)
            return
        for lane, _ in ticket.needs:
            if lane.pacer is ticket:
                lane.next_start = max(lane.next_start, self._loop.time() - CATCH_UP) + lane.interval
                lane.pacer, self._changed[lane] = None, None
        if type(ticket.step) is Batch:
            lane = self._lane_of(ticket.step)
            lane.batches[ticket], self._changed[lane] = None, None
        else:
            self.claimant.start(ticket)

    def _take(self, lane: Lane, holder: LiveStep, ticket: Ticket) -> None:
        tickets = lane.holders[holder] = lane.holders.get(holder, 0) + 1
        if lane.interval and tickets == 1:
            lane.pacer = ticket
        ticket.held += 1

    def _let_go(self, ticket: Ticket) -> None:
        for lane, holder in ticket.needs[: ticket.held]:
            if lane.pacer is ticket:
                lane.pacer = None
            lane.holders[holder] -= 1
            if not lane.holders[holder]:
                del lane.holders[holder]
            self._changed[lane] = None

    def _let_go_of_gates_too(self, ticket: Ticket) -> None:
        assert self.gates
        Limits._let_go(self, ticket)
        self.gates.let_go(ticket)

    def _refill(self, lane: Lane) -> bool:
        """Whether it has opened an item."""
        while lane.queue and self._has_room(lane):
            holder = heappop(lane.queue)[2]
            for ticket in lane.waiting.pop(holder):
                if not ticket.over:
                    self._take(lane, holder, ticket)
                    self._proceed(ticket)
        while lane.batches and not lane.queue and self._has_room(lane):
            batch: Any = next(iter(lane.batches)).step
            if wanted := self.claimant.wants_item(batch):
                self.claimant.open_item(batch)
            if not self.claimant.wants_item(batch):
                self.forget(batch)
            if wanted:
                return True
        return False
