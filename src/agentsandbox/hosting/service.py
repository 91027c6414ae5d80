"""What the transports share: the modules, the token, and the calls that are running."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentsandbox.errors import ConfigError, DataError, did_you_mean
from agentsandbox.hosting.execution import execute
from agentsandbox.hosting.tokens import bears
from agentsandbox.hosting.trust import check_call, check_usable
from agentsandbox.modules.builtin.remote.protocol import (
    TOKEN_VARIABLE,
    TRACE_HEADERS,
    Call,
    Failure,
    Malformed,
    Reply,
)
from agentsandbox.modules.signatures import Signature

WRONG_TOKEN = f'the token is missing or wrong. Set {TOKEN_VARIABLE}, or the node\'s "token".'
_STOPPING = Reply(error=Failure(message="it is stopping", permanent=False, unavailable=True))


@dataclass(frozen=True, slots=True)
class Listening:
    """How a host takes connections."""

    bind: str
    largest_request: int
    certificate: Path | None = None
    key: Path | None = None

    def authority(self, port: int) -> str:
        return f"[{self.bind}]:{port}" if ":" in self.bind else f"{self.bind}:{port}"


class Service:
    def __init__(
        self, modules: Mapping[str, Signature], token: str | None, trust_config: bool = False
    ) -> None:
        if not trust_config:
            check_usable(modules)
        self.modules = modules
        self._trust_config = trust_config
        self.draining = False
        self.running: set[asyncio.Task[Any]] = set()
        self._token = token
        self._idle = asyncio.Event()
        self._idle.set()

    def admits(self, authorization: str) -> bool:
        return self._token is None or bears(authorization, self._token)

    async def answer(
        self,
        request: bytes,
        headers: Mapping[str, str],
        load: Callable[[bytes], Call],
        dump: Callable[[Reply], bytes],
    ) -> tuple[int, bytes]:
        """The reply, after the HTTP status that goes with it."""
        if self.draining:
            return 503, dump(_STOPPING)
        try:
            call = load(request)
        except (Malformed, DataError) as error:
            return 400, dump(Reply.refusal(f"the call cannot be read: {error}"))
        if not (signature := self.modules.get(call.module)):
            remedy = did_you_mean(call.module, self.modules, f"It has {', '.join(self.modules)}.")
            return 404, dump(Reply.refusal(f"the service has no such module. {remedy}"))
        try:
            if not self._trust_config:
                check_call(signature, call)
        except ConfigError as error:
            return 403, dump(Reply.refusal(str(error)))
        trace = {name: headers[name] for name in TRACE_HEADERS if name in headers}
        reply = await self._counted(signature, call, trace)
        try:
            return 500 if reply.error else 200, dump(reply)
        except DataError as error:
            return 500, dump(Reply.refusal(f"it ran, but its result cannot be sent: {error}"))

    async def finished(self) -> None:
        await self._idle.wait()

    async def _counted(self, signature: Signature, call: Call, trace: dict[str, str]) -> Reply:
        task = asyncio.current_task()
        assert task
        self.running.add(task)
        self._idle.clear()
        try:
            return await execute(signature, call, trace)
        finally:
            self.running.discard(task)
            if not self.running:
                self._idle.set()
