"""Turns a stored run into a case file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentsandbox.definition import load
from agentsandbox.definition.document import Document
from agentsandbox.definition.yaml_writer import write_yaml
from agentsandbox.errors import DataError, InputError, PipelineError, Problem
from agentsandbox.runtime.claims import find_run, read_history
from agentsandbox.runtime.history import History
from agentsandbox.runtime.inspection.names import given_rows
from agentsandbox.runtime.inspection.standins import readable
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.references import as_typed
from agentsandbox.runtime.results import result_of
from agentsandbox.stores import Status, Store
from agentsandbox.testing.case import ending_of
from agentsandbox.testing.differences import hide, plain
from agentsandbox.testing.files import parse_cases
from agentsandbox.testing.mocking import HARMLESS, Mocks
from agentsandbox.testing.names import Directory
from agentsandbox.testing.recorded import Entry, Recorded
from agentsandbox.testing.script import CaseFailed, Origin
from agentsandbox.testing.spelling import spelled

_HEADING = """\
# Made from a run. Only the nodes under "real", and the built-ins that touch nothing outside the
# run, may run their own code. To reach any other that has no mock fails the case.
"""


@dataclass(frozen=True, slots=True)
class Recording:
    text: str
    failure: str | None
    """Why its case does not pass, if it does not."""


async def record(
    store: Store, run_id: str, file: Path, real: Sequence[str] = (), pipeline: str | None = None
) -> Recording:
    """The text for `file`, which it does not write. It runs the case, to see that it passes."""
    status = (await find_run(store, run_id)).status
    if status not in ("succeeded", "failed", "waiting"):
        remedy = "Use one that has succeeded, has failed or is waiting."
        raise InputError(Problem(f'run "{run_id}" is {status}, which no case can repeat.', remedy))
    history = readable(await read_history(store, run_id))
    source, failure = _pipeline_file(history, pipeline), None
    try:
        draft = _Draft(history, status, source, real)
        # Durations clutter a case, so it has them only if they decide a race or an expiry.
        for timed in (False, True):
            try:
                await parse_cases(draft.text(file, timed), file)[0].run()
            except (CaseFailed, PipelineError) as error:
                failure = failure or str(error)
            else:
                # Once more, since running it may have shown that a value is a secret.
                return Recording(draft.text(file, timed), None)
        return Recording(draft.text(file, False), failure)
    except DataError as error:
        remedy = "Keep that node real, with --real, or write the case in Python."
        remedy = "Use the run that it was forked from." if "a fork" in str(error) else remedy
        raise InputError(Problem(f'run "{run_id}" cannot be a case: {error}.', remedy)) from None


def _pipeline_file(history: History, given: str | None) -> Path:
    source = history.sources[""]
    if given is not None:
        return Path(given)
    file = source["file"] and Path(source["folder"], Path(source["file"]).name)
    if file and file.is_file():
        return as_typed(file)
    cause = f"its pipeline is no longer at {file}" if file else "its pipeline was not in a file"
    raise InputError(Problem(f'run "{history.run_id}": {cause}.', "Name it with --pipeline FILE."))


class _Draft:
    def __init__(self, history: History, status: Status, pipeline: Path, real: Sequence[str]):
        self._history, self._pipeline, self._real = history, pipeline, list(real)
        self._recorded = recorded = Recorded(history)
        self._result = result_of(recorded.run, status)
        origin = Origin()
        directory = Directory(Library.compile(load(pipeline)), origin, bool(recorded.run.batch))
        guard = Mocks({}, real, directory, origin)
        self._unreached = [path for path in directory.nodes if path not in recorded.steps]
        # The nodes of a computed pipeline are not in the directory.
        self._mocked = [
            path
            for path, type in recorded.types.items()
            if (
                guard.replaces(path, directory.nodes[path])
                if path in directory.nodes
                else type not in HARMLESS and not guard.is_listed(path, type)
            )
        ]
        for node in self._mocked:
            if fault := recorded.faults.get(node):
                raise DataError(f'no mock can stand for "{node}", since {fault}')

    def text(self, file: Path, timed: bool) -> str:
        recorded, run = self._recorded, self._recorded.run
        calls = {
            path: _only([self._entry(call, "delay", timed) for call in calls])
            for path, calls in recorded.calls.items()
        }
        answers = {
            path: answer if timed or not answer else answer["values"]
            for path, answer in recorded.answers.items()
        }
        asking = [node for node in recorded.steps if node not in self._mocked]
        case = {
            "name": f"run {run.id}",
            "input": spelled(run.input, "its input"),
            "rows": [spelled(row, "a row") for row in given_rows(self._history)],
            "mocks": self._by_name(self._mocked, calls),
            "answers": {
                key: it for key, it in self._by_name(asking, answers).items() if it is not None
            },
            "signals": [
                spelled(self._entry(it, "after", timed), "a signal") for it in recorded.signals
            ],
            "expect": self._expected(),
        }
        case = {key: it for key, it in case.items() if it or (key == "rows" and run.batch)}
        data = {"pipeline": _path_from(file, self._pipeline), "real": self._real, "cases": [case]}
        return _HEADING + write_yaml(Document(data))

    def _entry(self, entry: Entry, time: str, timed: bool) -> Entry:
        keep = (timed and entry[time]) or id(entry) in self._recorded.hung
        return {key: entry[key] for key in entry if key != time or keep}

    def _by_name(self, nodes: Sequence[str], by_step: Mapping[str, Any]) -> dict[str, Any]:
        """A node with several steps has an entry for each, as their order may be chance."""
        found = {}
        for node in nodes:
            paths = self._recorded.steps[node]
            for path in filter(by_step.__contains__, paths):
                found[node if len(paths) == 1 else path] = spelled(by_step[path], f'"{path}"')
        return found

    def _expected(self) -> dict[str, Any]:
        steps, (status, result) = self._recorded.steps, ending_of(self._result)
        expected = {
            "status": status,
            "ran": list(steps),
            "not_ran": self._unreached,
            "times": {node: len(paths) for node, paths in steps.items() if node not in paths},
            "errors": list(map(hide, self._result.errors)),
        }
        expected = {key: value for key, value in expected.items() if value}
        return expected | {"result": spelled(plain(result), "its result")}


def _only(entries: list[Entry]) -> Any:
    return entries[0] if len(entries) == 1 else entries


def _path_from(file: Path, pipeline: Path) -> str:
    folder, target = file.absolute().parent.resolve(), pipeline.resolve()
    return Path(
        os.path.relpath(target, folder) if folder.drive == target.drive else target
    ).as_posix()
