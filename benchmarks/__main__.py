"""Measure what a step costs in AgentSandbox and in its peers, and print tables and charts."""

import argparse
import json
import platform
import shutil
import sqlite3
import sys
import time
from dataclasses import asdict
from datetime import date
from importlib.metadata import version
from pathlib import Path

from benchmarks import chart, page, report
from benchmarks.contenders import PEERS
from benchmarks.machine import describe_machine, installed_peers, set_up_peers
from benchmarks.places import Unavailable
from benchmarks.results import Section
from benchmarks.sampling import ROOT, Failed, Settings
from benchmarks.sections import SECTIONS
from benchmarks.suites import announce
from benchmarks.workloads import COMPARED

PAGE = ROOT / "docs/performance.md"
CHOICES = {"workloads": list(COMPARED), "peers": list(PEERS)}


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=_any_of(list(SECTIONS)))
    for name, choices in CHOICES.items():
        count, text = "*" if name == "peers" else "+", _any_of(choices)
        add(f"--{name}", nargs=count, choices=choices, default=choices, metavar="NAME", help=text)
    add("--peer-python", metavar="PATH", help="an interpreter that has the peers already")
    add("--postgresql-url", default="", metavar="URL", help="a server, in place of a throwaway one")
    add("--rounds", type=int, default=11, help="the most runs behind a figure (default: 11)")
    add("--budget", type=float, default=0.5, help="seconds of runs for a figure (default: 0.5)")
    add("--shrink", type=int, default=1, metavar="N", help="divide every size by N, for a trial")
    add("--json", action="store_true", help="print JSON, with the time of every compared run")
    add("--update-docs", action="store_true", help=f"rewrite those sections of {PAGE.name}")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}. Choose from {', '.join(SECTIONS)}")
    if min(arguments.rounds, arguments.shrink) < 1:
        parser.error("--rounds and --shrink must be 1 or more")
    if arguments.peer_python and not shutil.which(arguments.peer_python):
        parser.error(f"--peer-python: there is no program {arguments.peer_python}")
    partial = [name for name in CHOICES if set(getattr(arguments, name)) != set(CHOICES[name])]
    partial += ["shrink"] * (arguments.shrink > 1)
    if arguments.update_docs and partial:
        parser.error(f"--update-docs writes whole sections, so leave out --{partial[0]}")
    arguments.sections = arguments.sections or list(SECTIONS)
    return arguments


def _any_of(names: list[str]) -> str:
    return f"any of {', '.join(names)} (default: all)"


def peer_python(arguments: argparse.Namespace) -> str:
    if arguments.peer_python:
        # Not resolved: behind an environment's link is an interpreter without its packages.
        return str(Path(shutil.which(arguments.peer_python)).absolute())
    if any(set(SECTIONS[name].peers) & set(arguments.peers) for name in arguments.sections):
        return set_up_peers(ROOT / ".venv-peers", ROOT / "benchmarks/requirements.txt")
    return sys.executable


def measure(name: str, settings: Settings, wanted: dict[str, str | None]) -> Section:
    """`wanted` has the version of each peer that was asked for, or None if it is missing."""
    recipe = SECTIONS[name]
    versions = {
        "AgentSandbox": version("agentsandbox"),
        "Python": platform.python_version(),
        "SQLite": sqlite3.sqlite_version,
    }
    section = Section(name, recipe.title, f"{date.today()}, {describe_machine()}", versions)
    for peer in filter(wanted.__contains__, recipe.peers):
        if wanted[peer]:
            versions[PEERS[peer].title] = wanted[peer]
        else:
            section.left_out.append(f"{PEERS[peer].title}; see benchmarks/requirements.txt.")
    announce(name)
    started = time.monotonic()
    try:
        recipe.measure(section, settings)
    except (Unavailable, ConnectionError) as reason:
        section.left_out.append(f"this section; {reason}")
    announce(f"  took {time.monotonic() - started:.0f} s")
    return section


def publish(section: Section, arguments: argparse.Namespace) -> None:
    measured = section.comparisons or section.limits or section.growths
    body = list(SECTIONS[section.name].lay_out(section)) if measured else []
    if not arguments.json:
        bars = chart.bars(section.comparisons)
        drawn = [chart.as_text(bars)] if bars else []
        print(report.markdown(section, [*body, *drawn]), end="\n\n", flush=True)
    if arguments.update_docs and not section.left_out:
        page.update(PAGE, section, body)


def run(arguments: argparse.Namespace) -> None:
    python = peer_python(arguments)
    installed = installed_peers(python)
    wanted = {name: installed.get(name) for name in arguments.peers}
    settings = Settings(
        python,
        [name for name in wanted if name in installed],
        arguments.rounds,
        arguments.budget,
        arguments.workloads,
        arguments.shrink,
        arguments.postgresql_url,
    )
    sections = []
    for name in arguments.sections:
        sections.append(measure(name, settings, wanted))
        publish(sections[-1], arguments)
    if arguments.json:
        print(json.dumps(list(map(asdict, sections)), indent=2))
    if arguments.update_docs and (kept := [each.name for each in sections if each.left_out]):
        raise Failed(f"Not rewritten, because something was left out: {', '.join(kept)}.")


if __name__ == "__main__":
    try:
        run(read_arguments())
    except Failed as failure:
        sys.exit(str(failure))
