"""What each node has spent, over its items, passes and rows."""

from agentsandbox.modules.usage import NOTHING, Spending
from agentsandbox.runtime.inspection.names import node_of, row_of, within_row
from agentsandbox.runtime.ledger import Ledger


def spent_by_node(ledger: Ledger, in_batch: bool, row: int | None = None) -> dict[str, Spending]:
    """A node that nests others comes before them, and includes what they have spent."""
    nodes: dict[str, Spending] = {}
    for path, spent in ledger.totals.items():
        # An item is in the total of its `for_each`.
        if path.endswith("]") or (row and row_of(path) != row):
            continue
        if node := node_of(within_row(path) if in_batch else path):
            nodes[node] = nodes.get(node, NOTHING) + spent
    return dict(sorted(nodes.items(), key=lambda entry: entry[0].split("/")))
