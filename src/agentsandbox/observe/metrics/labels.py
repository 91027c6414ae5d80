"""Keeps the number of series bounded, whatever pipelines a process is given."""

from agentsandbox.observe.events import RunEvent

MAX_PIPELINES = 100
MAX_NODES_OF_A_PIPELINE = 100
MAX_NODES = 1000
MAX_MODELS = 20

OTHER, COMPUTED = "(other)", "(computed)"


class Labels:
    """Names are kept in the order in which they first come, and the rest share one label."""

    def __init__(self) -> None:
        self.nodes: dict[str, set[str]] = {}
        """By pipeline."""
        self._count = 0
        self._models: set[str] = set()

    def model(self, name: str) -> str:
        if len(self._models) < MAX_MODELS:
            self._models.add(name)
        return name if name in self._models else OTHER

    def pipeline(self, name: str) -> str:
        if name not in self.nodes:
            name = name if len(self.nodes) < MAX_PIPELINES else OTHER
            self.nodes.setdefault(name, set())
        return name

    def node(self, event: RunEvent) -> tuple[str, str]:
        pipeline, node = self.pipeline(event.pipeline), event.node_id or ""
        # A model may think up new ids for every run.
        if event.computed:
            return pipeline, COMPUTED
        if node not in (known := self.nodes[pipeline]):
            full = len(known) >= MAX_NODES_OF_A_PIPELINE or self._count >= MAX_NODES
            if full or pipeline == OTHER:
                return pipeline, OTHER
            known.add(node)
            self._count += 1
        return pipeline, node
