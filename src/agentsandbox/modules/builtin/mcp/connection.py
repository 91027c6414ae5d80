"""One open connection to a server."""

import asyncio
import json
from collections.abc import Callable
from contextvars import Context
from functools import lru_cache
from typing import Any

from mcp import Client
from mcp.types import CallToolResult, TextContent, Tool

from agentsandbox.errors import ConfigError, PermanentError, TemporaryError, did_you_mean
from agentsandbox.modules.builtin.json_schemas import Checker
from agentsandbox.modules.builtin.mcp.endpoints import Endpoint, Program
from agentsandbox.modules.builtin.mcp.failures import innermost, is_lost, quoted, step_error
from agentsandbox.modules.builtin.mcp.stdio import Stderr, started
from agentsandbox.modules.builtin.mcp.streamable import reached

_MOST_PAGES = 1000


class Connection:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.tools: dict[str, Tool] = {}
        """As the server last listed them."""
        self.users = 0
        self.opened = False
        self._lost = False
        self._error: BaseException | None = None
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._stderr = Stderr()
        transport = (
            started(endpoint, self._stderr) if isinstance(endpoint, Program) else reached(endpoint)
        )
        # The SDK's own check of a result has no time limit.
        self._client = Client(transport, cache=None, validate_tool_results=False)
        # The SDK must be left by the task that entered it, and this outlives the step that asked.
        self.holder = asyncio.create_task(self._hold(), context=Context())

    @property
    def usable(self) -> bool:
        return not (self._lost or self.holder.done() or self._stderr.ended.is_set())

    def close(self) -> None:
        """`holder` ends once it is closed."""
        if not (self.opened or self._settled.is_set() or self._closing.is_set()):
            self.holder.cancel()
        self._closing.set()

    async def ready(self) -> None:
        await self._settled.wait()
        if self._error:
            raise await self._failure(self._error, repeatable=True)
        if not self.opened:
            raise TemporaryError(f"the connection to {self.endpoint} was closed as it opened.")

    async def list_tools(self) -> None:
        tools, cursor = dict[str, Tool](), None
        for _ in range(_MOST_PAGES):
            try:
                page = await self._client.list_tools(cursor=cursor)
            except Exception as error:
                raise await self._failure(error, repeatable=True) from None
            tools |= {tool.name: tool for tool in page.tools}
            if not (cursor := page.next_cursor):
                self.tools = tools
                return
        raise PermanentError(f"{self.endpoint} lists more than {_MOST_PAGES:,} pages of tools.")

    def require(self, name: str) -> None:
        if name not in self.tools:
            known = f"It has {', '.join(list(self.tools)[:30]) or 'none'}."
            remedy = did_you_mean(name, self.tools, known)
            raise ConfigError(f'{self.endpoint} has no tool "{name}". {remedy}')

    def is_repeatable(self, name: str, idempotent: bool | None) -> bool:
        if not (tool := self.tools.get(name)):
            return False
        if idempotent is not None:
            return idempotent
        hints = tool.annotations
        return bool(hints and (hints.read_only_hint or hints.idempotent_hint))

    async def call(
        self, name: str, arguments: dict[str, Any], repeatable: bool, emit: Callable[[Any], None]
    ) -> Any:
        """If it is cancelled, as by a timeout, the SDK tells the server."""

        async def report(progress: float, total: float | None, message: str | None) -> None:
            emit({"progress": progress, "total": total, "message": message})

        schema = self.tools[name].output_schema
        try:
            result = await self._client.call_tool(name, arguments, progress_callback=report)
        except Exception as error:
            raise await self._failure(error, repeatable) from None
        if result.is_error:
            said = quoted(self.endpoint, _text(result)) or "it gave no reason."
            raise PermanentError(f'the tool "{name}" failed: {said}')
        # In a thread, since a stranger's schema may take long to follow.
        if schema and (
            misfit := await asyncio.to_thread(_misfit, result.structured_content, schema)
        ):
            said = quoted(self.endpoint, misfit).rstrip(".")
            raise PermanentError(f'the tool "{name}" ran, but broke its output schema: {said}.')
        return _value(result)

    async def _hold(self) -> None:
        try:
            async with self._client:
                self.opened = True
                self._settled.set()
                await self._closing.wait()
        except Exception as error:
            self._error = error
        finally:
            self._lost = True
            self._settled.set()

    async def _failure(self, error: BaseException, repeatable: bool) -> Exception:
        error, last_words = innermost(error), ""
        if is_lost(error):
            self._lost = True
            if isinstance(self.endpoint, Program):
                last_words = await self._stderr.last_words()
        return step_error(self.endpoint, error, repeatable, last_words)


def _misfit(content: Any, schema: dict[str, Any]) -> str | None:
    try:
        faults = _checker(json.dumps(schema)).faults(content, len(json.dumps(content)), 1)
    except (ValueError, ConfigError) as error:
        return str(error)
    return faults[0][1] if faults else None


@lru_cache(256)
def _checker(schema: str) -> Checker:
    return Checker(json.loads(schema))


def _text(result: CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if isinstance(block, TextContent))


def _value(result: CallToolResult) -> Any:
    if result.structured_content is not None:
        return result.structured_content
    if all(isinstance(block, TextContent) for block in result.content):
        return _text(result)
    return [it.model_dump(mode="json", by_alias=True, exclude_none=True) for it in result.content]
