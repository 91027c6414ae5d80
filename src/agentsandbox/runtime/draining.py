"""Lets a run's attempts finish, and starts no more of them.

It replaces three methods, in place of tests that every step of every other run would pay for.
"""

from collections.abc import Callable

from agentsandbox.engine.steps import RUNNING
from agentsandbox.runtime.driver import Driver


def drain(driver: Driver, interrupt: Callable[[], None]) -> None:
    """Calls `interrupt` once no attempt is running here. Routers and `set` go on meanwhile."""
    if driver.stopped or not _is_busy(driver):
        return interrupt()
    supervisor = driver.supervisor

    def notice_idle() -> None:
        if driver.machine.ending or driver.winding_down:
            Driver.notice_idle(driver)
        elif not _is_busy(driver):
            interrupt()
            # The steps that were held back are work for whoever takes the run up.
            driver.only_waits = False

    with driver.recorder.lock:
        supervisor.queue = lambda step: None  # type: ignore[method-assign]
        driver.wants_item = lambda batch: False  # type: ignore[method-assign]
        driver.notice_idle = notice_idle  # type: ignore[method-assign]
        for step, attempt in list(supervisor.attempts.items()):
            if step.state is not RUNNING:
                supervisor.halt(attempt)
    return driver.wake()


def _is_busy(driver: Driver) -> bool:
    """A worker's attempt outlives this process, and the run's next owner gets its result."""
    return any(
        step.state is RUNNING and step.node.binding.run_in != "worker"
        for step in driver.supervisor.attempts
    )
