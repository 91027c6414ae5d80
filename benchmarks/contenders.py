"""Who is measured, on which stores and workloads."""

from dataclasses import dataclass

from benchmarks.workloads import COMPARED, WORKLOADS

STORES = ("memory", "sqlite", "postgresql")


@dataclass(frozen=True, slots=True)
class Peer:
    title: str
    package: str


PEERS = {
    "burr": Peer("Burr", "burr"),
    "langgraph": Peer("LangGraph", "langgraph"),
    "dbos": Peer("DBOS", "dbos"),
    "haystack": Peer("Haystack", "haystack-ai"),
    "pydantic_graph": Peer("pydantic-graph", "pydantic-graph"),
    "temporal": Peer("Temporal", "temporalio"),
    "prefect": Peer("Prefect", "prefect"),
}


@dataclass(frozen=True, slots=True)
class Contender:
    """One set-up of one adapter. A peer with several is credited with its fastest on each row."""

    column: str
    adapter: str
    stores: frozenset[str]
    workloads: frozenset[str]
    variant: str = ""

    @property
    def is_peer(self) -> bool:
        return self.column in PEERS


_ANYWHERE = frozenset(STORES)
_SEVEN = frozenset(COMPARED)

FUNCTIONS = Contender("functions", "ours", _ANYWHERE, frozenset(WORKLOADS))
CLASSES = Contender("classes", "ours", _ANYWHERE, _SEVEN, "classes")
FLOOR = Contender("floor", "floor", _ANYWHERE, frozenset({"chain"}))

CONTENDERS = (
    FUNCTIONS,
    CLASSES,
    FLOOR,
    Contender("burr", "burr", _ANYWHERE, _SEVEN),
    # Burr warns against its blocking persister under parallel branches.
    Contender("burr", "burr", frozenset({"sqlite"}), _SEVEN - {"branches", "for_each"}, "blocking"),
    Contender("langgraph", "langgraph", _ANYWHERE, _SEVEN),
    # DBOS always needs a database, and declares no graph.
    Contender("dbos", "dbos", _ANYWHERE - {"memory"}, _SEVEN - {"branches"}),
    # Haystack has no store that commits each step, and no step that maps over a list.
    Contender("haystack", "haystack", frozenset({"memory"}), _SEVEN - {"for_each"}),
    # pydantic-graph saves nothing.
    Contender("pydantic_graph", "pydantic_graph", frozenset({"memory"}), _SEVEN),
)

_SQLITE = frozenset({"sqlite"})
AGENTS = (FUNCTIONS, Contender("langgraph", "langgraph_agent", _SQLITE, frozenset({"agent"})))

SERVED_SIZES = {"chain": 20, "for_each": 20, "runs": 5}
"""Small, since a step that goes through a server takes milliseconds."""
TEMPORAL = Contender("temporal", "temporal", _SQLITE, frozenset(SERVED_SIZES))
PREFECT = Contender("prefect", "prefect", _SQLITE, frozenset(SERVED_SIZES))
