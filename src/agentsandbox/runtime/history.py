"""A stored journal, and the run that replaying it gives."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from agentsandbox.definition.loading import collector_paused
from agentsandbox.engine.events import (
    Budgeted,
    Defined,
    Entry,
    Event,
    Failed,
    Heard,
    Interrupted,
    Opened,
    Pinned,
    Refused,
    Retried,
    Spent,
    Started,
    Succeeded,
)
from agentsandbox.engine.steps import LiveStep
from agentsandbox.errors import DataError
from agentsandbox.runtime.encryption import decrypted_records
from agentsandbox.runtime.importing import import_stored
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.program import restore_program
from agentsandbox.runtime.records import (
    EVENTS,
    REVISION,
    ROWS,
    unpack_events,
    unpack_header,
    unpack_revision,
)
from agentsandbox.runtime.rows import Rows
from agentsandbox.runtime.run import Run
from agentsandbox.runtime.sealing import read_secrets, unseal
from agentsandbox.runtime.stored_secrets import SecretFinder
from agentsandbox.values import decode


class History:
    """A revision changes how the whole journal is read, also the part before it."""

    def __init__(self, run_id: str, records: Sequence[bytes]) -> None:
        records, self.key = decrypted_records(run_id, records)
        self.run_id, self.records = run_id, records
        self.header = unpack_header(records[0], run_id)
        self.sources, self.input = self.header.sources, self.header.input
        self.void: set[tuple[str, float]] = set()
        """The path and time of each `Failed` that is left out, since its step is redone."""
        self.code_changed = False
        """For a server's run: whether it has gone on with other code than it began with."""
        for record in records:
            if record.startswith(REVISION):
                revision = unpack_revision(record)
                self.void.update((path, at) for path, at in revision.void)
                self.code_changed |= _other_code(self.sources, revision.sources or {})
                self.sources = revision.sources or self.sources
                self.input = revision.input or self.input
                if revision.out and self.header.batch:
                    self.header.batch["out"] = revision.out

    def events(self, strict: bool = True) -> Iterator[Event]:
        """All of them, the void ones too. For `strict`, see `unseal`."""
        for record in self.records:
            if record.startswith(EVENTS):
                yield from unpack_events(record, strict)

    def ends_in_refusal(self) -> bool:
        """Whether a budget has stopped the run. It reads back only to where that was taken up."""
        interrupted = False
        for record in reversed(self.records):
            if record.startswith(EVENTS):
                for event in reversed(list(unpack_events(record, strict=False))):
                    if isinstance(event, Refused | Budgeted):
                        return isinstance(event, Refused)
                    # A refusal is followed by an interruption, so this batch stopped at its limit.
                    if isinstance(event, Opened) and not interrupted:
                        return False
                    interrupted |= isinstance(event, Interrupted)
        return False


class Replay:
    """`known` is used if it is the library that the run has. For `bound`, see `restore_program`."""

    def __init__(self, history: History, known: Library | None = None, bound: bool = True) -> None:
        header, self._void, self._bound = history.header, history.void, bound
        if not known or _versions(known.sources) != _versions(history.sources):
            known = Library.restore(history.sources, bound)
        read_secrets(known.sources.values())
        given, rows = decode(unseal(history.input, bound)), None
        if header.batch is not None:
            stored = (record[1:] for record in history.records if record.startswith(ROWS))
            chunks = [unseal(chunk, bound) for chunk in stored]
            spec, order = known.main.plan.definition.spec, header.batch.get("date_order")
            rows = Rows(spec, given, chunks, header.batch["count"], order)
        self.run = Run(history.run_id, header.named, known, given, rows, header.batch)
        self.run.fingerprint, self.run.origin = header.fingerprint, header.origin
        self.secrets = SecretFinder(known)

    def step_of(self, event: Event) -> LiveStep | None:
        """None for an `Entry`, a void event, or one that only a void one made possible."""
        if type(event) in _SET_ASIDE and (
            type(event) is not Failed or (event.path, event.at) in self._void
        ):
            return None
        return self.run.machine.steps.get(event.path)

    def apply(self, event: Event) -> None:
        run, kind = self.run, type(event)
        if kind is Started:
            self.secrets.note(run.machine.steps[event.path])
        elif kind is Succeeded:
            run.steps_replayed += 1
        elif kind in _NOTED:
            if isinstance(event, Defined):
                read_secrets([event.source])
                run.library.add(event.plan, restore_program(event.source, self._bound))
            elif isinstance(event, Heard):
                run.heard.add(event.letter)
            elif isinstance(event, Pinned):
                self.secrets.learn(event, run.machine.steps.values())
            elif isinstance(event, Retried) and event.afresh:
                run.retried_at = event.at
        run.machine.apply(event)
        run.machine.commands.clear()

    def take(self, event: Event) -> None:
        if self.step_of(event):
            self.apply(event)
        elif isinstance(event, Entry):
            self.enter(event)

    def enter(self, entry: Entry) -> None:
        from agentsandbox.runtime.ledger import Ledger

        Ledger.of(self.run).enter(entry)


def replay(
    history: History,
    known: Library | None = None,
    bound: bool = True,
    only: Iterable[Event] | None = None,
) -> Run:
    """The run as its journal leaves it, or as `only` some of its events do."""
    try:
        with collector_paused():
            replaying = Replay(history, known, bound)
            for event in only or history.events(strict=bound):
                replaying.take(event)
    except DataError:
        # If a value's class is missing because its file does not import, that is the error.
        for source in history.sources.values():
            import_stored(source)
        raise
    return replaying.run


def _other_code(old: dict[str, Any], new: dict[str, Any]) -> bool:
    both = [(old[key].get("code"), new[key].get("code")) for key in old.keys() & new.keys()]
    return any(had and has and had != has for had, has in both)


def _versions(sources: dict[str, Any]) -> dict[str, Any]:
    return {key: (source["definition"], source["versions"]) for key, source in sources.items()}


_SET_ASIDE = frozenset({Failed, Spent, Refused, Budgeted})
_NOTED = frozenset({Defined, Heard, Pinned, Retried})
