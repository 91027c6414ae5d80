"""Taking over a stored run: its lease, its history and its mail."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from agentsandbox.engine.events import Cancelled
from agentsandbox.errors import InputError, Problem, StoreError, did_you_mean
from agentsandbox.runtime import clock
from agentsandbox.runtime.encryption import key_for, key_if_any, key_in_case
from agentsandbox.runtime.history import History
from agentsandbox.runtime.journal import Journal
from agentsandbox.runtime.keys import Key, in_place_of
from agentsandbox.runtime.library import digest_of
from agentsandbox.runtime.records import pack_events
from agentsandbox.runtime.replaying import replayed
from agentsandbox.runtime.run import Run
from agentsandbox.stores import FINISHED, Commit, Letter, RunInfo, Store


@dataclass(slots=True)
class Claim:
    """A run that this process may execute. With no journal, it is finished or is not kept."""

    run: Run
    journal: Journal | None = None
    letters: Sequence[Letter] = ()
    resumed: bool = False
    ask_again: bool = False
    """After a retry, which brings back the questions that a failure had closed."""
    forked: bool = False
    """It has a history, and is a new run all the same."""


Revive = Callable[[History], tuple[Run, list[bytes]]]
"""Replays a history, and gives the records that it has added to it."""


async def claim(store: Store, info: RunInfo, revive: Revive) -> Claim:
    """Raises `RunBusy`. If `revive` raises, the run is left as it was."""
    lease = await store.claim(info.id)
    if not lease:
        raise await no_such_run(store, info.id)
    try:
        history = await replayed(store, partial(History, info.id, await store.read(info.id)), lease)
        run, added = await replayed(store, partial(revive, history), lease)
        key = _key_to_go_on(store, history, run)
        letters = await store.mail({info.id: 0})
    except BaseException:
        with suppress(StoreError):
            # It stays due, for a server that has the code or the key which this process lacks.
            status = "running" if info.abandoned else info.status
            await store.commit([Commit(lease, release=status, wake_at=info.wake_at)])
        raise
    journal = Journal(store, lease, key)
    journal.next.records, journal.letters_seen = added, len(letters)
    return Claim(run, journal, letters, resumed=True)


def _key_to_go_on(store: Store, history: History, run: Run) -> Key | None:
    key, library = history.key and in_place_of(history.key), run.shared
    # A run that is only being cancelled is bound to no module.
    if (key and not key.precaution) or not library.main.plan.root.binding:
        return key
    if not (reason := library.exposure) and (key or not library.absent):
        return key
    edited = digest_of(history.sources) != library.digest
    if not reason:
        # The edit may hand a secret to a module that only workers have.
        return key_in_case(store) if edited else None
    # Unless an edit brings the secret, an earlier release began the run, and it must go on.
    return key_for(store, reason) if edited else key_if_any(store, reason) or key


async def cancel_unread(store: Store, run_id: str) -> RunInfo:
    """For a run whose key is lost, which could otherwise never be pruned. Raises `RunBusy`."""
    if (info := await find_run(store, run_id)).status in FINISHED:
        return info
    asked = [letter.id for letter in await store.questions(run_id=run_id)]
    if lease := await store.claim(run_id):
        record = pack_events([Cancelled("", clock.now())])
        await store.commit([Commit(lease, [record], release="cancelled", closed=asked)])
    return await find_run(store, run_id)


async def find_run(store: Store, run_id: str) -> RunInfo:
    if found := await store.runs(run_id=run_id):
        return found[0]
    raise await no_such_run(store, run_id)


async def read_history(store: Store, run_id: str) -> History:
    if records := await store.read(run_id):
        return await replayed(store, partial(History, run_id, records))
    raise await no_such_run(store, run_id)


async def no_such_run(store: Store, run_id: str) -> InputError:
    recent = [info.id for info in await store.runs(limit=200)]
    advice = "Check the id, and that this is the folder or the store in which it ran."
    cause = f'there is no run "{run_id}" in {store.url}.'
    return InputError(Problem(cause, did_you_mean(run_id, recent, advice)))
