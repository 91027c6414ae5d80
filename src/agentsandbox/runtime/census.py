"""Counts what a run is busy with, when metrics are scraped."""

from typing import TYPE_CHECKING

from agentsandbox.engine.batches import Batch
from agentsandbox.engine.steps import RUNNING, WAITING
from agentsandbox.observe.load import RunLoad

if TYPE_CHECKING:
    from agentsandbox.runtime.driver import Driver


def load_of(driver: "Driver") -> RunLoad:
    """It is called from another thread and takes no lock, so it copies what it goes through."""
    load = RunLoad(driver.run.name)
    for step in driver.machine.steps.copy().values():
        if step.state is WAITING and getattr(step, "wait", {}).get("ask") is not None:
            load.questions += 1
        elif type(step) is Batch and not step.exhausted:
            load.items += len(step.items) - len(step.results)
    supervisor = getattr(driver, "supervisor", None)
    for step, attempt in supervisor.attempts.copy().items() if supervisor else ():
        if step.state is RUNNING:
            load.inline += step.node.binding.run_in == "inline"
        else:
            lanes = [lane.key for lane, _ in attempt.needs[attempt.held :]]
            load.queued["process" if lanes[:1] == ["processes"] else "slot"] += 1
    return load
