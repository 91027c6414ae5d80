"""The ways to take a run up: new, resumed, retried or forked."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from agentsandbox.definition import Definition
from agentsandbox.engine.events import Retried
from agentsandbox.errors import InputError, OtherRun, Problem, StoreError, Unfinished
from agentsandbox.observe import tracing
from agentsandbox.runtime import clock
from agentsandbox.runtime.claims import Claim, claim, read_history
from agentsandbox.runtime.encryption import key_for
from agentsandbox.runtime.history import History, replay
from agentsandbox.runtime.journal import Journal
from agentsandbox.runtime.keys import Key, in_place_of
from agentsandbox.runtime.library import Library, digest_of
from agentsandbox.runtime.records import Revision, pack_events, pack_revision
from agentsandbox.runtime.replaying import replayed
from agentsandbox.runtime.run import Run
from agentsandbox.stores import FINISHED, Lease, RunInfo, Store

if TYPE_CHECKING:
    from agentsandbox.runtime.remote import Fleet

NewBudget = Mapping[str, Any] | None


async def launch(store: Store, run: Run, any_input: bool = False, keep: bool = False) -> Claim:
    """Begins the run, or goes on with the stored one of its id.

    With `any_input`, that may have had another input. With `keep`, the run is recorded first.
    """
    if run.named and (found := await store.runs(run_id=run.id)):
        await _refuse_other_run(store, run, found[0], any_input)
        return await take_up(store, found[0], run.shared)
    return await begin(store, run, keep)


async def begin(store: Store, run: Run, keep: bool) -> Claim:
    """With `keep`, it raises `RunBusy` if the id is taken."""
    if spans := tracing.active():
        run.origin = spans.origin(run.named)
    if not (store.durable or run.named or keep or run.shared.may_wait):
        return Claim(run)
    # First, since it reads the variables that the opening records may hold.
    exposure = run.shared.exposure
    return Claim(run, await _create(store, run, run.opening_records(), keep, exposure))


async def take_up(
    store: Store,
    info: RunInfo,
    known: Library | None = None,
    edit: Definition | None = None,
    budget: NewBudget = None,
) -> Claim:
    """A finished run is only read."""
    if info.status in FINISHED:
        if edit:
            cause = f'run "{info.id}" has finished, so it cannot move to another definition.'
            raise InputError(Problem(cause, "Retry it, or fork it."))
        if budget and info.status == "failed":
            cause = f'run "{info.id}" has failed, so resuming it would run nothing.'
            raise InputError(Problem(cause, "Retry it, with the same budget option."))
        past = await read_history(store, info.id)
        run = await replayed(store, lambda: replay(past, known, bound=False))
        if run.machine.ending:
            return Claim(run, resumed=True)
    return await claim(store, info, lambda history: _go_on(history, known, edit, budget))


async def retry(
    store: Store, info: RunInfo, edit: Definition | None, budget: NewBudget = None
) -> Claim:
    from agentsandbox.runtime.edits import compile_edit, edited_in_place
    from agentsandbox.runtime.redoing import unhandled_failures

    if info.status == "succeeded":
        return await take_up(store, info)
    if info.status == "cancelled":
        cause = f'run "{info.id}" was cancelled, and that is for good.'
        raise InputError(Problem(cause, "Fork it from a step, or start a new run."))

    def revive(history: History) -> tuple[Run, list[bytes]]:
        # The new imports come first, since the journal may need classes that only they now have.
        if edit:
            compile_edit(history, edit)
        new = edit or edited_in_place(history, Library.restore(history.sources, bound=False))
        void = unhandled_failures(history)
        retried = Retried("", clock.now(), [path for path, _ in void])
        added = [pack_revision(Revision(list(map(list, void)))), pack_events([retried])]
        return _revive(history, added, None, new, budget)

    claimed = await claim(store, info, revive)
    claimed.ask_again = True
    return claimed


async def begin_fork(
    store: Store,
    history: History,
    made: Run | None,
    edit: Definition | None,
    used: Key | None,
    budget: NewBudget,
    fleet: "Fleet | None",
) -> Claim:
    """`history` is the new run's, and `used` is the key of the one that it comes from.

    `made` is what replaying that history would give, if it is at hand.
    """
    if await store.runs(run_id=history.run_id):
        raise InputError(Problem(f'run "{history.run_id}" exists already.', "Choose another id."))
    run, added = await replayed(store, lambda: _revive(history, [], None, edit, budget, made))
    run.fleet, encrypted = fleet, used and not used.precaution
    exposure = "the run that is forked is encrypted" if encrypted else run.shared.exposure
    inherited = used and in_place_of(used)
    journal = await _create(store, run, [*history.records, *added], True, exposure, inherited)
    return Claim(run, journal, resumed=True, forked=True)


async def refuse_if_interrupted(store: Store, run: Run) -> None:
    for info in await store.runs(fingerprint=run.fingerprint, statuses=["interrupted"], limit=1):
        raise Unfinished(info.id)


def _go_on(
    history: History, known: Library | None, edit: Definition | None, budget: NewBudget
) -> tuple[Run, list[bytes]]:
    """A server's run stays on the code that it began with, if this process still has that."""
    if "code" in history.sources[""] and not edit:
        from agentsandbox.runtime import served

        if kept := served.libraries.get(served.identity(history.sources)):
            with served.classes_of(kept.editions):
                return _revive(history, [], kept, None, budget)
    return _revive(history, [], known, edit, budget)


def _revive(
    history: History,
    added: list[bytes],
    known: Library | None,
    edit: Definition | None,
    budget: NewBudget,
    made: Run | None = None,
) -> tuple[Run, list[bytes]]:
    run, records = _revised(history, added, known, edit, made)
    refusal = run.ledger and run.ledger.refusal
    if run.machine.ending or not (budget or refusal):
        return run, records
    from agentsandbox.runtime.budgets import edited_for_budget, going_on

    # A retry has looked at the file already, and `known` is the caller's own definition.
    if refusal and not (edit or added or known) and (edit := edited_for_budget(history, run)):
        run, records = _revised(history, added, None, edit)
    return run, [*records, *going_on(run, budget)]


def _revised(
    history: History,
    added: list[bytes],
    known: Library | None,
    edit: Definition | None,
    made: Run | None = None,
) -> tuple[Run, list[bytes]]:
    def revised() -> History:
        return History(history.run_id, [*history.records, *added]) if added else history

    if edit:
        from agentsandbox.runtime.edits import compile_edit, revision_for

        known = compile_edit(history, edit)
        added = [*added, *revision_for(revised(), known)]
    run = made or replay(revised(), known)
    if "code" in history.sources[""] and not edit:
        added = [*added, *_change_of_code(history.sources, run.shared.sources)]
    return run, added


def _change_of_code(had: Mapping[str, Any], has: Mapping[str, Any]) -> list[bytes]:
    now = {key: it | {"code": has[key].get("code", it["code"])} for key, it in had.items()}
    return [] if now == had else [pack_revision(Revision([], now))]


async def _create(
    store: Store,
    run: Run,
    records: Sequence[bytes],
    keep: bool,
    exposure: str | None,
    key: Key | None = None,
) -> Journal:
    if exposure:
        key = key_for(store, exposure)
    elif run.fleet and store.durable and run.shared.absent:
        key = await run.fleet.key_for(run.shared, store) or key
    journal = Journal(store, Lease(run.id), key)
    journal.next.create, journal.next.records = (run.name, run.fingerprint), records
    if keep:
        try:
            await journal.flush()
        except BaseException:
            try:
                with suppress(StoreError):
                    await journal.release("interrupted")
            finally:
                journal.leave()
            raise
    return journal


async def _refuse_other_run(store: Store, run: Run, stored: RunInfo, any_input: bool) -> None:
    definition, given = run.fingerprint.split("-")
    had_definition, had = stored.fingerprint.split("-")
    if definition != had_definition:
        # It may have been moved to this definition since it began.
        history = await read_history(store, run.id)
        if digest_of(history.sources) != run.shared.digest:
            raise OtherRun(run.id, "definition")
    if given != had and not any_input:
        raise OtherRun(run.id, "input")
