"""What becomes of a step that was running when its run's last process ended."""

from typing import TYPE_CHECKING

from agentsandbox.engine.events import PastReturn
from agentsandbox.engine.steps import RUNNING, LiveStep
from agentsandbox.runtime import clock
from agentsandbox.runtime.failures import Fault

if TYPE_CHECKING:
    from agentsandbox.runtime.driver import Driver

MAX_CRASHES = 5


def recover(driver: "Driver", step: LiveStep) -> None:
    if step.node.binding and step.node.binding.run_in == "worker":
        _rejoin(driver, step)
    elif step.past_return:
        driver.recorder.doubt(step)
    elif step.crashes >= MAX_CRASHES:
        cause = f"its process died while it ran, {step.crashes} times. Check its use of memory"
        driver.recorder.fail(step, Fault("ProcessDied", cause, permanent=True))
    else:
        driver.begin(step)


def stay_past_return(driver: "Driver", step: LiveStep) -> None:
    """An attempt that rejoins a worker's is as far along as that one was."""
    if driver.cut_off and driver.cut_off.get(step) and step.state is RUNNING:
        driver.recorder.apply(PastReturn(step.path, clock.now()))


def _rejoin(driver: "Driver", step: LiveStep) -> None:
    """Its next attempt looks for the last one first, which did not die with this run."""
    driver.cut_off = driver.cut_off or {}
    driver.cut_off[step] = step.past_return
    driver.begin(step)
    stay_past_return(driver, step)
