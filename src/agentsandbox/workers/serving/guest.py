"""A worker inside another engine's process, on a thread that the engine's tasks cannot block."""

import asyncio
import logging
import threading
from collections.abc import Mapping
from concurrent.futures import Future

from agentsandbox.modules.signatures import Signature
from agentsandbox.modules.step import Step
from agentsandbox.workers.address import Address
from agentsandbox.workers.serving.worker import Worker


def keep_step_logs() -> None:
    """An engine's own log level would keep them from their run."""
    if not (logger := Step().log.logger).level:
        logger.setLevel(logging.INFO)


class Guest:
    def __init__(self, address: Address, modules: Mapping[str, Signature], slots: int) -> None:
        async def new_worker() -> Worker:
            return Worker(address, modules, slots)

        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, name="agentsandbox-worker", daemon=True).start()
        self.worker = asyncio.run_coroutine_threadsafe(new_worker(), loop).result()

    def drain(self, grace: float) -> Future[int]:
        return asyncio.run_coroutine_threadsafe(self.worker.drain(grace), self.worker.loop)
