"""`agentsandbox worker`."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.interrupts import interrupts_deferred
from agentsandbox.cli.logs import keep_flushing, logs_shown
from agentsandbox.cli.options import SECONDS, broker_option, log_format_option, metrics_option
from agentsandbox.cli.text import counted
from agentsandbox.errors import InputError
from agentsandbox.hosting.catalogue import import_given
from agentsandbox.modules.code import code
from agentsandbox.modules.registry import ModuleRegistry
from agentsandbox.modules.signatures import Signature
from agentsandbox.runtime.reloading import reloading
from agentsandbox.workers.address import Address
from agentsandbox.workers.broker import broker_url
from agentsandbox.workers.serving.offers import choose
from agentsandbox.workers.serving.worker import Worker

Choice = Callable[[], Mapping[str, Signature]]


@click.command("worker", context_settings={"show_default": True})
@broker_option
@click.option(
    "--import",
    "entries",
    metavar="FILE_OR_PACKAGE",
    multiple=True,
    help="What registers its modules; repeatable.",
)
@click.option(
    "--types",
    metavar="A,B",
    multiple=True,
    help="Take only these types, which may be built in. By default all that are imported.",
)
@click.option(
    "--slots", metavar="N", type=click.IntRange(1, 10_000), default=64, help="Attempts at once."
)
@click.option(
    "--grace",
    metavar="SECONDS",
    type=SECONDS,
    default=300,
    help="On a stop: how long running attempts may go on.",
)
@click.option("--reload", is_flag=True, help="Load edits of the imported files, with no restart.")
@log_format_option
@metrics_option
@click.pass_obj
def command(
    console: Console,
    entries: Sequence[str],
    types: Sequence[str],
    slots: int,
    grace: float,
    reload: bool,
) -> int:
    """Execute the steps of nodes that have "run_in: worker".

    It needs only the broker. SIGTERM or Ctrl-C lets its attempts finish, and then it exits.
    """
    address = Address.parse(broker_url(None))
    if reload and address.celery:
        raise click.UsageError("--reload does not go with a celery+ broker.")
    names = [name for text in types for each in text.split(",") if (name := each.strip())]
    with ExitStack() as stack:
        if reload:
            stack.enter_context(code.held())
        for entry in entries:
            import_given(entry)
        worker = _Process(
            console, address, lambda: choose(names, ModuleRegistry.registered()), slots
        )
        lines = stack.enter_context(logs_shown(console))
        threading.Thread(target=lambda: asyncio.run(keep_flushing(lines)), daemon=True).start()
        if address.celery:
            return worker.serve_with_celery()
        return asyncio.run(worker.serve(entries if reload else None, grace))


class _Process:
    def __init__(self, console: Console, address: Address, choice: Choice, slots: int) -> None:
        self._console, self._address, self._choice, self._slots = console, address, choice, slots
        self._modules = choice()

    async def serve(self, watched: Sequence[str] | None, grace: float) -> int:
        worker, stop = Worker(self._address, self._modules, self._slots), asyncio.Event()

        def last_words() -> str:
            return f"Cut off {counted(len(worker.running), 'attempt')}."

        try:
            with interrupts_deferred(stop.set, last_words):
                await worker.reach()
                async with self._following_edits(worker, watched):
                    self._announce()
                    await stop.wait()
                if cut_off := await worker.drain(grace):
                    cause = f"Cut off {counted(cut_off, 'attempt')}."
                    self._console.say(f"{cause} To wait longer, raise --grace.")
                return exits.FAILED if cut_off else exits.SUCCEEDED
        finally:
            await worker.close()

    def serve_with_celery(self) -> int:
        from agentsandbox.workers.celery import run_worker

        return run_worker(self._address, self._modules, self._slots, self._announce)

    @asynccontextmanager
    async def _following_edits(
        self, worker: Worker, watched: Sequence[str] | None
    ) -> AsyncIterator[None]:
        async def replaced() -> None:
            try:
                self._modules = self._choice()
            except InputError as error:
                self._console.say(f"The edit is not taken: {error}")
            else:
                worker.offer(self._modules)
                self._announce()

        if watched is None:
            yield
        else:
            async with reloading(watched, Path.cwd(), replaced):
                yield

    def _announce(self) -> None:
        types, slots = ", ".join(self._modules), counted(self._slots, "slot")
        self._console.say(f"Taking {types} from {self._address.shown}, with {slots}.")
