"""Every exception that AgentSandbox raises.

AgentSandboxError
├── PipelineError       the definition is wrong; nothing ran
│   └── InputError      the input, a data file or a run id is wrong; nothing ran
│       ├── OtherRun    the run id has been used with a different input or definition
│       └── Unfinished  an interrupted run has the same pipeline and input
├── PermanentError      fails a step with no retry
│   ├── BudgetSpent     the budget allows no more paid calls; the run stops
│   ├── ConfigError     a module's config or arguments do not fit it
│   ├── TemplateError   a template cannot be compiled or rendered
│   └── DataError       a value cannot be stored, read or written as asked
├── TemporaryError      fails an attempt, and may say when to retry
│   └── NotYet          puts a step off, and uses up no retry
├── BrokerError         the workers' broker cannot be reached
├── StoreError          the store cannot be opened, read or written
│   └── RunBusy         another process is executing the run
└── RunStopped          a run ended with no result
    ├── RunFailed
    │   └── RunOverBudget   a budget has stopped it; it can go on under a larger one
    ├── RunCancelled
    └── RunWaiting
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any


class AgentSandboxError(Exception):
    """The base of every error that AgentSandbox raises."""


@dataclass(frozen=True, slots=True)
class Problem:
    """One mistake: what it is, how to mend it, and where it stands."""

    cause: str
    remedy: str = ""
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        head = f"{place}: {self.cause}" if place else self.cause
        return f"{head}\n  {self.remedy}" if self.remedy else head


class PipelineError(AgentSandboxError):
    """The definition is wrong, and nothing ran. `problems` lists every mistake found."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class InputError(PipelineError, ValueError):
    """The input, a data file or a run id is wrong, and nothing ran."""


class Unfinished(InputError):
    """An interrupted run has the same pipeline and input."""

    def __init__(self, run_id: str) -> None:
        cause = f'run "{run_id}" has the same pipeline and input, and was interrupted.'
        super().__init__(Problem(cause, "Resume it, so that its steps are not done twice."))
        self.run_id = run_id


class OtherRun(InputError):
    """The run id has been used with a different input or definition."""

    def __init__(self, run_id: str, what: str) -> None:
        cause = f'run "{run_id}" exists already, with a different {what}.'
        remedy = "Choose another id for a new run. To go on with that one as it was, resume it."
        super().__init__(Problem(cause, remedy))
        self.run_id = run_id


class PermanentError(AgentSandboxError):
    """Raise this in a module to fail its step at once, with no retry."""


class BudgetSpent(PermanentError):
    """The budget allows no more paid calls. Do not handle it: the run stops either way."""


class ConfigError(PermanentError):
    """A module's config or arguments do not fit it."""


class TemplateError(PermanentError):
    """A template cannot be compiled or rendered."""

    def __init__(self, cause: str, remedy: str = "", where: tuple[str | int, ...] = ()) -> None:
        super().__init__(f"{cause} {remedy}".rstrip())
        self.cause, self.remedy = cause, remedy
        self.where = where
        """The keys and positions that lead to the template, inside the value that holds it."""


class DataError(PermanentError):
    """A value cannot be stored, read or written as asked."""


class TemporaryError(AgentSandboxError):
    """Raise this in a module for a failure that may pass. It is reported with no traceback."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """The least number of seconds before the next attempt, whatever `max_delay` says."""


class NotYet(TemporaryError):
    """Raise this in a module that has done nothing yet, to begin again after `retry_after`.

    It uses up no retry, and the step holds no slot meanwhile.
    """

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message, retry_after)


class BrokerError(AgentSandboxError):
    """The workers' broker cannot be reached."""


class StoreError(AgentSandboxError):
    """The store cannot be opened, read or written."""


class RunBusy(StoreError):
    """Another process is executing the run."""


class RunStopped(AgentSandboxError):
    """A run ended with no result. `context` is what it had written by then."""

    def __init__(
        self,
        message: str,
        run_id: str = "",
        errors: Sequence[str] = (),
        context: dict[str, Any] | None = None,
        rows: Iterable[dict[str, Any]] = (),
    ) -> None:
        super().__init__(message)
        self.run_id = run_id
        self.errors = list(errors)
        self.context = context or {}
        self.rows = list(rows)
        """For a batch, every row with its status and what it has written."""


class RunFailed(RunStopped):
    """A step failed and nothing handled it, or the run passed a limit."""


class RunOverBudget(RunFailed):
    """A budget has refused a call. `Runs.resume` goes on with the run under a larger one."""


class RunCancelled(RunStopped):
    """The run was cancelled."""


class RunWaiting(RunStopped):
    """Only an answer or a signal from outside can move the run."""

    questions: Sequence[Any] = ()
    """Each open `Question`."""


def did_you_mean(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A remedy that names the nearest of `known`, or `otherwise` if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    return f'Did you mean "{by_folded[nearest[0]]}"?' if nearest else otherwise


def code_fence(file: str, line: int) -> Problem:
    """For a file that was pasted from a chat or a page."""
    return Problem("this line is a Markdown code fence.", "Remove the lines with ```.", file, line)


def needs_extra(what: str, extra: str) -> str:
    """The message for a feature whose optional dependencies are not installed."""
    from importlib.metadata import distributions

    # Its libraries by name, since that works however AgentSandbox itself was installed.
    installed = next(iter(distributions(name="agentsandbox")), None)
    lines = (line.partition(";") for line in (installed and installed.requires) or ())
    wanted = [name.strip() for name, _, marker in lines if f"extra == '{extra}'" in marker]
    words = " ".join(f'"{each}"' for each in wanted or [f".[{extra}]"])
    return f'{what} needs the "{extra}" extra. To add it, run: pip install {words}'
