from agentsandbox import Step, module


@module
def pay(amount: int, account: str, step: Step) -> str:
    """Pay some money."""
    with (step.folder / "effects.log").open("a") as log:
        log.write(f"{step.run_id} {step.path} {step.key} {step.attempt} {amount}\n")
    return f"{amount} from {account}"
