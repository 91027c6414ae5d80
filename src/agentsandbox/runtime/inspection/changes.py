"""What a step has changed in the context."""

from agentsandbox.engine import outcomes
from agentsandbox.engine.events import Succeeded
from agentsandbox.engine.graph import ROUTER
from agentsandbox.engine.steps import LiveStep
from agentsandbox.engine.writes import MISSING, Author
from agentsandbox.runtime.inspection.reports import Change


def changes_of(step: LiveStep, event: Succeeded, result: object) -> list[Change]:
    """Call it before the machine has applied the event."""
    writes: outcomes.Writes = {}
    author = Author(step.path, step.node, result, event.read, False)
    outcomes.add_edits(writes, step, event.edits, author)
    if step.node.kind is not ROUTER or step.node.destination:
        outcomes.add_result(writes, step, result, event.read, event.merge)
    changes = []
    for key, write in writes.items():
        before = outcomes.visible(step, key)
        old = None if before is MISSING else before
        if key in step.scope.reducers:
            changes.append(Change(key, "contributed", old, write.given))
        elif write.value is MISSING:
            changes.append(Change(key, "removed", old, None))
        else:
            changes.append(
                Change(key, "added" if before is MISSING else "changed", old, write.value)
            )
    return changes
