"""Enters and closes the run's graph and the nested ones, and holds each to its `timeout`."""

from typing import TYPE_CHECKING

from agentsandbox.engine.events import Entered
from agentsandbox.engine.steps import CLOSING, OPEN, Nest
from agentsandbox.runtime import clock, controls
from agentsandbox.runtime.failures import Fault

if TYPE_CHECKING:
    from agentsandbox.runtime.driver import Driver


def enter_or_close(driver: "Driver", nest: Nest) -> None:
    recorder = driver.recorder
    if nest.state is CLOSING:
        recorder.conclude(nest, controls.close(nest))
        return
    for event in controls.enter(nest, driver.run.library):
        if type(event) is Entered and event.given:
            recorder.enter(nest, event)
        else:
            recorder.apply(event)
    set_deadline(driver, nest)


def set_deadline(driver: "Driver", nest: Nest) -> None:
    if not (seconds := nest.timeout) or nest.state is not OPEN:
        return
    fault = Fault.timeout(seconds, "" if nest.path else "the run ")
    at = nest.entered_at + seconds
    # After a restart it may have passed, and a timer would ring only once steps had begun.
    if at <= clock.now():
        driver.recorder.fail(nest, fault)
    else:
        driver.deadlines.set(nest, at, lambda _: driver.recorder.fail(nest, fault))
