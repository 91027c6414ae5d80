from pathlib import Path

from agentsandbox import PermanentError, Step, module

ORDERS = {
    "ana": {"A-17": {"item": "desk lamp", "paid": 80}, "A-21": {"item": "bulb", "paid": 6}},
    "ben": {"B-03": {"item": "chair", "paid": 140}},
}


@module
def list_orders(customer: str) -> dict:
    """The customer's orders, by id."""
    return ORDERS.get(customer, {})


@module
def refund(customer: str, order: str, amount: float, step: Step) -> str:
    """Pay money back to the customer.

    Args:
        order: The id of one of their orders.
        amount: In euros, at most what was paid.
    """
    found = ORDERS.get(customer, {}).get(order)
    if not found or not 0 < amount <= found["paid"]:
        raise PermanentError(f"The customer has no order {order} that covers {amount:g}.")
    # The key is the same if the step runs again after a crash, so nothing is paid twice.
    Path("refunds").mkdir(exist_ok=True)
    Path("refunds", f"{step.key}.txt").write_text(f"{customer} {order} {amount:g}\n")
    return f"Refunded {amount:g} euros."
