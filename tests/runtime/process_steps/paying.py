import contextlib
import os

from agentsandbox import BudgetSpent, Step, Usage, module


@module
def pays_blocking(step: Step, swallow: bool = False):
    with contextlib.suppress(BudgetSpent if swallow else ()):
        step.check_budget()
        step.spend(Usage("m", 7, 3, 0.1))
        return "paid"
    return "made up"


@module
def pays_and_dies(step: Step):
    step.spend(Usage("m", 7, 3, 0.1))
    if step.attempt == 1:
        os._exit(1)
