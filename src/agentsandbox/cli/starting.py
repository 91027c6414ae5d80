"""How `run` begins a run: in this process, or at a server."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from agentsandbox.cli.following import Begin
from agentsandbox.cli.given import input_parts, run_input
from agentsandbox.cli.hints import Hints
from agentsandbox.cli.listing import using
from agentsandbox.cli.places import Place
from agentsandbox.cli.text import as_argument
from agentsandbox.orchestrator import Orchestrator
from agentsandbox.runtime.run import new_id
from agentsandbox.values.numerals import DateOrder


@dataclass(slots=True)
class Asked:
    file: str
    input_file: str | None
    texts: Mapping[str, str]
    run_id: str | None
    new: bool
    each: str | None
    key: str | None
    limit: int | None
    out: str | None
    encoding: str
    date_order: DateOrder | None
    wait: bool

    @property
    def has_input(self) -> bool:
        """With none at all, --id goes on with the stored run whatever its input was."""
        return bool(self.texts) or self.input_file is not None


def in_store(store: str | None, it: Asked) -> tuple[Place, Begin]:
    orchestrator, run_id = Orchestrator(it.file, store), it.run_id
    spec, runs = orchestrator.definition.spec, orchestrator.runs
    given = run_input(spec, it.input_file, it.texts, batch=it.each is not None)
    if run_id is None and not runs.store.durable:
        # Memory forgets an unnamed run as it ends, and the ending reads its journal.
        run_id = new_id()
    if it.each is None:
        own = given if it.has_input else None
        return runs, partial(orchestrator.start, own, run_id=run_id, new=it.new, wait=it.wait)
    return runs, partial(
        orchestrator.start_each,
        it.each,
        key=it.key,
        input=given,
        run_id=run_id,
        limit=it.limit,
        out=it.out,
        encoding=it.encoding,
        date_order=it.date_order,
        new=it.new,
        wait=it.wait,
    )


def on_server(server: str, it: Asked) -> tuple[Place, Begin]:
    from agentsandbox.client.pipelines import NotServed, Pipelines
    from agentsandbox.client.runs import RemoteRuns

    runs = RemoteRuns(server)
    pipelines, hints = Pipelines(runs.api), Hints(server=runs.store.url)
    try:
        name, _ = using(runs, pipelines.find(it.file))
    except NotServed as error:
        file = as_argument(it.file)
        if error.revision:
            error.add_note(f"To see how they differ:\n{hints.pipelines('diff', file)}")
            error.add_note(f"To run the server's:\n{hints.command('run', error.draft.name)}")
        error.add_note(f"To save yours there, as an admin:\n{hints.pipelines('push', file)}")
        raise
    inputs = using(runs, pipelines.inputs(name)) if it.texts and it.each is not None else []
    read, values, declared = input_parts(inputs, it.input_file, it.texts)
    if it.each is None:
        own = read if it.has_input else None
        return runs, partial(runs.start, name, own, it.texts, run_id=it.run_id, wait=it.wait)
    return runs, partial(
        runs.start_each,
        name,
        it.each,
        key=it.key,
        input=read | values | declared,
        run_id=it.run_id,
        limit=it.limit,
        out=it.out,
        encoding=it.encoding,
        date_order=it.date_order,
        wait=it.wait,
    )
