"""The sections of the report: how each is measured, and how it is laid out."""

import re
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from benchmarks import report, suites
from benchmarks.contenders import (
    AGENTS,
    CLASSES,
    CONTENDERS,
    FUNCTIONS,
    PREFECT,
    SERVED_SIZES,
    TEMPORAL,
    Contender,
)
from benchmarks.interfaces.timing import growths
from benchmarks.places import Unavailable, ask_postgresql, postgresql_server, stored_bytes
from benchmarks.results import Section
from benchmarks.sampling import Failed, Settings
from benchmarks.services import model_server
from benchmarks.slow_flush import DELAY_MS, slow_flushes
from benchmarks.startup import cold_start
from benchmarks.workloads import COMPARED

AGENT_TURNS = (10, 200)
SLOW_SHRINK = 10
"""A slow flush makes a step ten times as slow, so there the workloads are a tenth of the size."""


@dataclass(frozen=True, slots=True)
class Recipe:
    title: str
    measure: Callable[[Section, Settings], None]
    """Fills the section in."""
    lay_out: Callable[[Section], Iterator[str]]
    peers: Sequence[str] = ()


@contextmanager
def _server_for(store: str, section: Section, settings: Settings) -> Iterator[Settings]:
    if store != "postgresql":
        yield settings
        return
    with postgresql_server(settings.server_url) as url:
        if ask_postgresql(url, "SHOW fsync") != "on":
            raise Unavailable("the server has fsync off, so its commits are not durable.")
        section.versions["PostgreSQL"] = str(ask_postgresql(url, "SHOW server_version")).split()[0]
        yield replace(settings, server_url=url)


def _steps(
    store: str, section: Section, settings: Settings, contenders: Sequence[Contender] = CONTENDERS
) -> None:
    rows = [(name, each.size) for name, each in COMPARED.items() if name in settings.workloads]
    with _server_for(store, section, settings) as settings:
        section.comparisons += suites.compare(contenders, store, rows, settings)


def _slow_steps(store: str, section: Section, settings: Settings) -> None:
    with slow_flushes() as flushes:
        settings = replace(
            settings,
            shrink=settings.shrink * SLOW_SHRINK,
            # The delay is steady, so fewer runs will do.
            budget=settings.budget / 5,
            # Only a server that is started here can be slowed.
            server_url="",
            gauge=lambda place: flushes(),
            watch_loop=True,
        )
        _steps(store, section, settings, [each for each in CONTENDERS if each is not CLASSES])
    if not all(figure.gauged for row in section.comparisons for figure in row.figures.values()):
        raise Failed("A contender flushed nothing, so it was not durable or was not slowed.")


def _agent(section: Section, settings: Settings) -> None:
    with model_server() as url:
        settings = replace(settings, service=url, gauge=stored_bytes)
        rows = [("agent", turns) for turns in AGENT_TURNS]
        section.comparisons += suites.compare(AGENTS, "sqlite", rows, settings)


def _servers(section: Section, settings: Settings) -> None:
    if "temporal" in settings.peers and shutil.which("temporal"):
        told = subprocess.check_output(["temporal", "--version"], text=True)
        section.versions["Temporal's server"] = re.findall(r"Server ([\d.]+)", told)[0]
    elif "temporal" in settings.peers:
        del section.versions["Temporal"]
        section.left_out.append("Temporal; put its CLI, `temporal`, on the PATH.")
        settings = replace(settings, peers=[name for name in settings.peers if name != "temporal"])
    rows = [row for row in SERVED_SIZES.items() if row[0] in settings.workloads]
    section.comparisons += suites.compare([FUNCTIONS, TEMPORAL], "sqlite", rows, settings)
    # Its server is busy for seconds after a run, which would slow whoever came next.
    alone = list(suites.compare([PREFECT], "sqlite", rows, replace(settings, rounds=1)))
    for row, more in zip(section.comparisons, alone, strict=True):
        row.figures.update(more.figures)


def _features(store: str, section: Section, settings: Settings) -> None:
    section.limits += suites.features(store, settings)


def _scale(section: Section, settings: Settings) -> None:
    section.limits += suites.scale(settings)


def _startup(section: Section, settings: Settings) -> None:
    section.limits.append(cold_start(settings))


def _interfaces(section: Section, settings: Settings) -> None:
    section.growths += growths(settings)


def _peers(contenders: Sequence[Contender], store: str = "sqlite") -> list[str]:
    names = (each.column for each in contenders if each.is_peer and store in each.stores)
    return list(dict.fromkeys(names))


def _on(store: str, title: str) -> Recipe:
    peers = _peers(CONTENDERS, store)
    return Recipe(f"{title}: µs a step", partial(_steps, store), report.steps, peers)


def _slowly_on(store: str, title: str) -> Recipe:
    title = f"{title}, with {DELAY_MS} ms added to each flush: µs a step"
    return Recipe(title, partial(_slow_steps, store), report.slow_steps, _peers(CONTENDERS, store))


def _features_on(store: str, title: str) -> Recipe:
    title = f"What a feature adds {title}: µs a step"
    return Recipe(title, partial(_features, store), report.features)


SECTIONS = {
    "memory": _on("memory", "Memory"),
    "sqlite": _on("sqlite", "SQLite"),
    "postgresql": _on("postgresql", "PostgreSQL"),
    "slow-sqlite": _slowly_on("sqlite", "SQLite"),
    "slow-postgresql": _slowly_on("postgresql", "PostgreSQL"),
    "servers": Recipe(
        "Peers with a server: µs a step", _servers, report.served, ["temporal", "prefect"]
    ),
    "agent": Recipe("An agent on SQLite: µs a turn", _agent, report.agent, _peers(AGENTS)),
    "features": _features_on("memory", "in memory"),
    "features-sqlite": _features_on("sqlite", "on SQLite"),
    "scale": Recipe("Size, in memory: µs a step", _scale, report.scale),
    "startup": Recipe("Cold start: seconds", _startup, report.startup, ["langgraph"]),
    "interfaces": Recipe("Whole jobs on SQLite: ms", _interfaces, report.interfaces),
}
