"""`run_in: worker`: attempts on other machines, through a broker.

    scheduling ── link ── transport ══ broker ══ transport ── link ── serving
    the process with the run                                         a worker

`protocol` says what the two sides tell each other.
"""

from agentsandbox.workers.broker import Broker, open_broker
from agentsandbox.workers.protocol import WorkerInfo

__all__ = ["Broker", "WorkerInfo", "open_broker"]
