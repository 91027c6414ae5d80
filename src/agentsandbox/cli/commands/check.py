"""`agentsandbox check`."""

import asyncio
import gc
import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field

import click

from agentsandbox.checks import Analysis, Report, report_despite
from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.drawing.labels import names
from agentsandbox.cli.options import date_order_option, encoding_option, json_option
from agentsandbox.cli.text import as_argument, command_line, counted
from agentsandbox.definition import PipelineSpec, load
from agentsandbox.definition.loading import collector_paused
from agentsandbox.engine.graph import LOOP, Node
from agentsandbox.errors import PipelineError, Problem
from agentsandbox.modules.registry import ModuleRegistry
from agentsandbox.runtime.batches import batch_run
from agentsandbox.runtime.library import Library
from agentsandbox.values.numerals import DateOrder


@dataclass(frozen=True, slots=True)
class Loop:
    head: str
    nodes: list[str]
    max_passes: int


@dataclass(frozen=True, slots=True)
class Verdict:
    """With --json, its fields are printed as they are."""

    file: str
    name: str | None = None
    nodes: int | None = None
    required_inputs: list[str] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    problems: Sequence[Problem] = ()
    warnings: Sequence[Problem] = ()


@click.command("check")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--each", "rows", metavar="ROWS", help="Check it against this table's columns.")
@encoding_option
@date_order_option
@json_option
@click.pass_obj
def command(
    console: Console,
    files: Sequence[str],
    rows: str | None,
    encoding: str | None,
    date_order: DateOrder | None,
) -> int:
    """Find the mistakes in pipelines, and run no step.

    It loads each as a run would, so the Python files under "imports" are executed.
    """
    console.reserve_output()
    verdicts, types = [], ModuleRegistry.names()
    for file in files:
        # Searching what a large file leaves behind would take a third as long as checking it.
        with collector_paused():
            check = _check if ModuleRegistry.names() == types else _check_apart
            verdict = check(file, rows, encoding or "utf-8", date_order)
            gc.freeze()
        verdicts.append(verdict)
        console.say(*map(str, verdict.problems), *(f"warning: {it}" for it in verdict.warnings))
        if not verdict.problems and not console.json:
            console.show(*_describe(verdict))
    errors = [str(problem) for verdict in verdicts for problem in verdict.problems]
    if console.json:
        status, each = "error" if errors else "ok", list(map(asdict, verdicts))
        console.show_json({"status": status, "errors": errors, "files": each})
    elif errors:
        wrong = sum(bool(verdict.problems) for verdict in verdicts)
        where = f" in {wrong} of {len(files)} files" if len(files) > 1 else ""
        console.say(f"Found {counted(len(errors), 'problem')}{where}.")
    elif len(files) == 1:
        inputs = [word for name in verdict.required_inputs for word in ("--set", f"{name}=VALUE")]
        console.say(f"To run it:\n  {command_line('run', as_argument(files[0]), *inputs)}")
    return exits.BAD_INPUT if errors else exits.SUCCEEDED


def _check(file: str, rows: str | None, encoding: str, order: DateOrder | None) -> Verdict:
    try:
        definition = load(file)
        try:
            library = Library.compile(definition)
        except PipelineError as error:
            errors, warnings = report_despite(error, definition)
            return Verdict(file, problems=errors, warnings=warnings)
        plan, (errors, warnings) = library.main.plan, _analyse(library, rows, encoding, order)
    except PipelineError as error:
        return Verdict(file, problems=error.problems)
    spec = plan.definition.spec
    loops = [Loop(loop.id, list(_members(loop)), loop.max_passes) for loop in plan.loops]
    return Verdict(file, spec.name, len(plan.nodes), _required(spec), loops, errors, warnings)


def _analyse(library: Library, rows: str | None, encoding: str, order: DateOrder | None) -> Report:
    analysis = Analysis(library)
    if rows is None or analysis.errors:
        return analysis.report()
    reads = analysis.columns()
    run = asyncio.run(
        batch_run(library, rows, None, None, None, None, None, reads, encoding, order)
    )
    assert run.batch and run.rows is not None
    added = analysis.check_rows(run.input, run.batch["columns"], run.rows.as_given)
    return Report((), [*analysis.warnings, *added])


def _check_apart(file: str, rows: str | None, encoding: str, order: DateOrder | None) -> Verdict:
    """In a new process, where the file cannot pass on the strength of another's imports."""
    words = [sys.executable, "-P", "-m", "agentsandbox", "check", "--json"]
    words += [] if rows is None else [f"--each={rows}", f"--encoding={encoding}"]
    words += [*([f"--date-order={order}"] if order else []), "--", file]
    done = subprocess.run(words, stdout=subprocess.PIPE, check=False)
    try:
        found = json.loads(done.stdout)["files"][0]
    except (ValueError, KeyError):
        cause = f"loading it ended the process, with exit code {done.returncode}."
        return Verdict(file, problems=[Problem(cause, 'Look at its "imports".', file)])
    found["loops"] = [Loop(**loop) for loop in found["loops"]]
    for kind in ("problems", "warnings"):
        found[kind] = [Problem(**problem) for problem in found[kind]]
    return Verdict(**found)


def _required(spec: PipelineSpec) -> list[str]:
    return [key for key, each in spec.inputs.items() if each.required and key not in spec.context]


def _members(loop: Node) -> Iterator[str]:
    assert loop.body
    for node in sorted(loop.body.nodes, key=lambda node: node.rank):
        yield from _members(node) if node.kind is LOOP else [node.id]


def _describe(verdict: Verdict) -> Iterator[str]:
    yield f'{verdict.file}: ok, "{verdict.name}" has {counted(verdict.nodes or 0, "node")}.'
    for loop in verdict.loops:
        yield f'  Loop at "{loop.head}", at most {loop.max_passes:,} passes: {names(loop.nodes)}'
