"""A server as the pool knows it. Nodes whose endpoints are equal share a connection."""

from dataclasses import dataclass, field
from pathlib import Path

from agentsandbox.modules.builtin.mcp.config import ServerConfig
from agentsandbox.modules.builtin.web.credentials import scrub, shown_url
from agentsandbox.modules.builtin.web.filling import fill_url
from agentsandbox.modules.builtin.web.messages import Request
from agentsandbox.modules.builtin.web.urls import parse
from agentsandbox.modules.masking import mask_secrets

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class Program:
    command: str
    args: tuple[str, ...]
    folder: Path
    env: Pairs = field(repr=False)

    def __str__(self) -> str:
        return f'the MCP server "{Path(self.command).name}"'

    def scrub(self, text: str) -> str:
        return mask_secrets(text)


@dataclass(frozen=True, slots=True, repr=False)
class Site:
    origin: str
    target: str
    headers: Pairs

    @property
    def url(self) -> str:
        return self.origin + self.target

    def __str__(self) -> str:
        return f"the MCP server at {shown_url(self.url)}"

    def scrub(self, text: str) -> str:
        return scrub(text, Request("POST", self.url, dict(self.headers), None, True, self))


Endpoint = Program | Site


def endpoint_of(server: ServerConfig, folder: Path) -> Endpoint:
    if server.url is None:
        assert server.command
        env = sorted((name, it.get_secret_value()) for name, it in server.env.items())
        command = server.command
        if Path(command).name != command:
            command = str(folder.absolute() / command)
        return Program(command, server.args, folder.absolute() / (server.cwd or ""), tuple(env))
    address = parse(fill_url(server.url))
    headers = {"authorization": address.authorization} if address.authorization else {}
    headers |= {name.lower(): it.get_secret_value().strip() for name, it in server.headers.items()}
    return Site(address.origin, address.target, tuple(sorted(headers.items())))
