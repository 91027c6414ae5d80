"""What can happen in a run. The journal is a list of these, and the machine's only input."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Final

from agentsandbox.values import Patch

ASSIGN: Final = 0
PATCH: Final = 1
DELETE: Final = 2

Edit = tuple[str, int, Any]
"""A change through `self.context`: the key, ASSIGN, PATCH or DELETE, and the value or patch."""

Given = Sequence[Any] | None
"""A step's input as the only item, or None where it is just what its predecessors gave."""


@dataclass(slots=True)
class Event:
    path: str
    """The step it is about; empty for the run as a whole."""
    at: float
    """Seconds since the epoch."""


@dataclass(slots=True)
class Started(Event):
    """An attempt of a module began."""


@dataclass(slots=True)
class Succeeded(Event):
    result: Any = None
    read: Collection[str] = ()
    merge: bool = True
    edits: Sequence[Edit] = ()
    routes: Sequence[str] = ()
    given: Given = None
    patches: dict[str | None, Patch] | None = None
    """Fields of the result (None: all of it) that are kept as changes to what they replace."""


@dataclass(slots=True)
class Retrying(Event):
    """An attempt failed, and another is due at `wake_at`."""

    type: str
    message: str
    wake_at: float
    counted: bool = True
    """False if the attempt only put itself off."""


@dataclass(slots=True)
class Failed(Event):
    """The last attempt failed."""

    type: str
    message: str
    given: Given = None
    traceback: str = ""


@dataclass(slots=True)
class PastReturn(Event):
    """The attempt has passed its point of no return."""


@dataclass(slots=True)
class Blocked(Event):
    """The attempt held the event loop for `seconds`, up to `at`. Nothing else could run."""

    seconds: float


@dataclass(slots=True)
class Waiting(Event):
    """The step waits for an answer, a signal or a time. Only the runner looks into `wait`."""

    wait: dict[str, Any]


@dataclass(slots=True)
class Heard(Event):
    """A letter has ended the step's wait. What came of it is the next event."""

    letter: str
    by: str
    sent_at: float


@dataclass(slots=True)
class Passed(Event):
    """The node's `when` was false."""

    given: Given = None


@dataclass(slots=True)
class Entered(Event):
    """A nested graph began; for `type: pipeline`, the one defined as `plan`."""

    given: Given = None
    plan: str | None = None
    context: dict[str, Any] | None = None
    apart: bool = False
    """Whether it sees only `context`, and nothing of the context around it."""
    borrowed: Sequence[Sequence[Sequence[str]]] = ()
    """Values that are left out since the step can see them: the place of each, and its source.

    A place begins with "input" or "context", and a source with a key of the context around it.
    """


@dataclass(slots=True)
class Expanded(Event):
    """A `for_each` has its list. None stands for the rows of a batch."""

    items: Sequence[Any] | None


@dataclass(slots=True)
class Opened(Event):
    """The next item of a `for_each` began."""


@dataclass(slots=True)
class Defined(Event):
    """A pipeline that the run nests was loaded. The run keeps it as it was then."""

    plan: str
    source: dict[str, Any]


@dataclass(slots=True)
class Pinned(Event):
    """From now on the run takes this version of a type whose code only workers have."""

    type: str
    version: str
    secret: dict[str, list[str]] | None = None
    """The fields in which it takes secrets, as its worker has announced them."""


@dataclass(slots=True)
class Interrupted(Event):
    """The process stopped its attempts on purpose, so they do not count as crashes."""


@dataclass(slots=True)
class Resumed(Event):
    """A process took the run over. Attempts that were still going had been cut off."""

    format: int = 1
    """Of the records that follow. Since the field is there, a reader of format 1 stops here."""


@dataclass(slots=True)
class Retried(Event):
    """These steps begin again. If they had failed, the history now leaves that out."""

    steps: list[str]
    afresh: bool = True
    """Whether it is a retry of the run, which also restarts its timeouts."""


@dataclass(slots=True)
class Overridden(Event):
    """A fork has changed values that the step sees."""

    values: dict[str, Any]


@dataclass(slots=True)
class Cancelled(Event):
    """The run was cancelled."""


@dataclass(slots=True)
class Entry(Event):
    """For the run's ledger. The machine never sees one, and its step may have ended."""


@dataclass(slots=True)
class Spent(Entry):
    """An attempt has made a paid call."""

    model: str
    input_tokens: int
    output_tokens: int
    cost: float | None
    inherited: bool = False
    """Whether it was made by the run that this one is a fork of."""


@dataclass(slots=True)
class Refused(Entry):
    """A budget has refused the step a call, which stops the run."""

    cause: str
    node: str
    """The id of the node whose nested pipeline has that budget; empty for the run's own."""
    limit: str
    """`tokens` or `cost`."""
    enough: float | None
    """A value of that limit which would let the run go on. None if a price is what is missing."""


@dataclass(slots=True)
class Budgeted(Entry):
    """The run goes on after any refusal, with these limits in place of those of `node`."""

    node: str
    limits: dict[str, float | None]
    written: dict[str, float] | None
    """What the definition said at the time, if that was known."""
