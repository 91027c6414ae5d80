"""Finds case files, and reads them into cases."""

import os
from collections.abc import Iterator, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any, cast

from agentsandbox.definition import Where
from agentsandbox.definition.document import Document
from agentsandbox.definition.reading import parse, read_text
from agentsandbox.definition.scalars import show
from agentsandbox.errors import InputError, PipelineError, Problem, did_you_mean
from agentsandbox.testing.case import Case
from agentsandbox.testing.completions import ModelReply, ToolCall, reply_of
from agentsandbox.testing.script import Answer, Expected, Mock, Origin, Signal
from agentsandbox.testing.spelling import unspelled

SUFFIXES = (".test.yaml", ".test.yml", ".test.json")

_TIME = (int, float, str)
_FILE = {"pipeline": str, "mocks": dict, "replies": dict, "real": list, "cases": list}
_CASE = {"name": str, "input": dict, "rows": (list, str), "mocks": dict, "real": list}
_CASE |= {"replies": dict, "answers": dict, "signals": list, "expect": dict}
_MOCK = {"result": object, "error": str, "error_type": str, "permanent": bool, "delay": _TIME}
_MOCK |= {"writes": dict}
_REPLY = {"text": str, "json": object, "tool_calls": list, "finish_reason": str, "refusal": str}
_REPLY |= {"usage": list, "status": int, "error": str, "code": str, "broken": bool}
_TOOL_CALL = {"name": str, "arguments": (dict, str)}
_ANSWER = {"values": dict, "after": _TIME}
_SIGNAL = {"name": str, **_ANSWER}
_EXPECT = {"status": str, "result": object, "result_has": object}
_EXPECT |= dict.fromkeys(["ran", "not_ran", "order", "errors"], list)
_EXPECT |= dict.fromkeys(["times", "attempts", "input", "config"], dict)
_COUNTS = ([int] * 2, [int] * 3)
_STATUSES = ("succeeded", "failed", "waiting")
_WORDS = {dict: "a mapping", list: "a list", str: "text", bool: "true or false", int: "a number"}


def find_cases(*paths: str | PathLike[str]) -> list[Case]:
    """The cases in these files, and in the `*.test.yaml` files under these folders.

    Raises `PipelineError` for a mistake in a file, or if there is no case.
    """
    return [case for file in find_files(*paths) for case in read_cases(file)]


def find_files(*paths: str | PathLike[str]) -> list[Path]:
    places = list(map(Path, paths or ["."]))
    found = [file for it in places for file in (_files_under(it) if it.is_dir() else [it])]
    if not found:
        searched = ", ".join(str(it) if it.name else "this folder" for it in places)
        remedy = "Write one, or make one from a run: agentsandbox test --from-run RUN --out FILE"
        raise InputError(Problem(f"there is no *{SUFFIXES[0]} file in {searched}.", remedy))
    return list({file.resolve(): file for file in found}.values())


def _files_under(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        is_environment = "pyvenv.cfg" in files
        wanted = (it for it in folders if not it.startswith(".") and it != "node_modules")
        folders[:] = [] if is_environment else sorted(wanted)
        yield from (Path(folder, name) for name in sorted(files) if name.lower().endswith(SUFFIXES))


def read_cases(file: str | PathLike[str]) -> list[Case]:
    return parse_cases(read_text(file), Path(file))


def parse_cases(text: str, file: Path) -> list[Case]:
    """Raises `PipelineError` with every mistake of form. Names are checked when a case runs."""
    document = parse(text, fspath(file))
    if isinstance(document.value, dict) and "modules" in document.value:
        remedy = f"Name its case file, such as {file.stem}{SUFFIXES[0]}, or a folder."
        raise InputError(Problem("this is a pipeline, not a file of cases.", remedy, fspath(file)))
    cases = _Reader(document, file).cases()
    if document.problems:
        raise PipelineError(*sorted(document.problems, key=lambda problem: problem.line or 0))
    return cases


class _Reader:
    def __init__(self, document: Document, file: Path) -> None:
        self._document, self._file, self._report = document, file, document.report

    def cases(self) -> list[Case]:
        top = self._keys(unspelled(self._document, self._document.value, ()), (), _FILE, "a file")
        stem = self._file.stem.removesuffix(".test")
        pipeline = self._file.parent / top.get("pipeline", stem + self._file.suffix)
        if not os.path.isfile(pipeline) or pipeline == self._file:  # noqa: PTH113 (never raises)
            beside = [it.name for it in self._file.parent.glob("*.*") if it != self._file]
            advice = 'Give its path from this file, as "pipeline".'
            remedy = did_you_mean(pipeline.name, beside, advice) if "pipeline" in top else advice
            self._report(("pipeline",), f'there is no pipeline "{pipeline}".', remedy)
        if not top.get("cases") and not self._document.problems:
            self._report(("cases",), "there are no cases.", 'List them under "cases".')
        shared = {"mocks": self._mocks(top, ()), "real": self._texts(top, (), "real")}
        shared["replies"] = self._by_name(top, (), "replies", self._reply)
        cases = [self._case(it, n, pipeline, shared) for n, it in enumerate(top.get("cases", ()))]
        names: set[str] = set()
        for case in cases:
            if case.name in names:
                cause = f'two cases have the name "{case.name}".'
                self._report(case.origin.where, cause, "Rename one.")
            names.add(case.name)
        return cases

    def _case(self, value: Any, position: int, pipeline: Path, shared: dict[str, Any]) -> Case:
        where = ("cases", position)
        found = self._keys(value, where, _CASE, "a case")
        rows, real = found.get("rows"), self._texts(found, where, "real")
        for n, row in enumerate(rows if isinstance(rows, list) else ()):
            self._fits(row, (*where, "rows", n), dict, "a row")
        signals = enumerate(found.get("signals", ()))
        return Case(
            pipeline,
            found.get("input"),
            rows=self._file.parent / rows if isinstance(rows, str) else rows,
            mocks=shared["mocks"] | self._mocks(found, where),
            replies=shared["replies"] | self._by_name(found, where, "replies", self._reply),
            real=shared["real"] if real is None else real,
            answers=self._by_name(found, where, "answers", self._answer),
            signals=[self._signal(it, (*where, "signals", n)) for n, it in signals],
            expect=self._expected(found.get("expect", {}), (*where, "expect")),
            name=found.get("name", f"case {position + 1}"),
            origin=Origin(self._document, where),
        )

    def _mocks(self, holder: dict[str, Any], where: Where) -> dict[str, Any]:
        def mock(value: Any, at: Where) -> Mock:
            advice = 'What the module returns goes under "result".'
            return Mock(**self._keys(value, at, _MOCK, "a mock", advice))

        return self._by_name(holder, where, "mocks", mock)

    def _reply(self, value: Any, where: Where) -> ModelReply:
        if isinstance(text := self._document.as_text(value, where), str):
            return ModelReply(text)
        found = self._keys(value, where, _REPLY, "a reply", 'Data goes under "json".')
        if "json" in found:
            if "text" in found:
                self._report(where, 'the reply has both "text" and "json".', "Keep one.")
            found["text"] = reply_of(found.pop("json")).text
        if (usage := found.get("usage", [0, 0])) and list(map(type, usage)) not in _COUNTS:
            self._report((*where, "usage"), '"usage" is not counts of tokens.', "Write [IN, OUT].")
        calls = enumerate(found.pop("tool_calls", ()))
        made = [self._tool_call(it, (*where, "tool_calls", n)) for n, it in calls]
        return ModelReply(**found, tool_calls=made)

    def _tool_call(self, value: Any, where: Where) -> ToolCall:
        found = self._keys(value, where, _TOOL_CALL, "a tool call")
        if "name" not in found:
            self._report(where, 'the call has no "name".', "Write {name: TOOL, arguments: {...}}.")
        return ToolCall(found.pop("name", ""), **found)

    def _answer(self, value: Any, where: Where) -> Any:
        if isinstance(value, dict) and value.keys() == _ANSWER.keys():
            found = self._keys(value, where, _ANSWER, "an answer")
            return Answer(found.get("values", {}), found.get("after", 0))
        return value if value is None or self._fits(value, where, dict, "an answer") else None

    def _signal(self, value: Any, where: Where) -> Signal:
        found = self._keys(value, where, _SIGNAL, "a signal", 'Its fields go under "values".')
        if "name" not in found:
            self._report(where, 'the signal has no "name".', "Write {name: NAME, values: {...}}.")
        return Signal(found.pop("name", ""), **found)

    def _expected(self, value: Any, where: Where) -> Expected:
        found = self._keys(value, where, _EXPECT, '"expect"')
        if (status := found.get("status", _STATUSES[0])) not in _STATUSES:
            remedy = did_you_mean(status, _STATUSES, f"Use {', '.join(_STATUSES)}.")
            self._report((*where, "status"), f'"{status}" is not a status.', remedy)
        for key in [key for key in found if _EXPECT[key] is list]:
            found[key] = self._texts(found, where, key)
        for key in [key for key in found if _EXPECT[key] is dict]:
            kind = {"input": object, "config": dict}.get(key, int)
            found[key] = {str(name): item for name, item in found[key].items()}
            for name, item in found[key].items():
                self._fits(item, (*where, key, name), kind, f'"{name}" under "{key}"')
        return cast(Expected, found)

    def _by_name(self, holder: dict[str, Any], where: Where, key: str, read: Any) -> dict[str, Any]:
        return {
            str(name): [read(it, (*where, key, name, n)) for n, it in enumerate(value)]
            if isinstance(value, list)
            else read(value, (*where, key, name))
            for name, value in holder.get(key, {}).items()
        }

    def _texts(self, holder: dict[str, Any], where: Where, key: str) -> list[str] | None:
        if key not in holder:
            return None
        places = [(*where, key, n) for n in range(len(holder[key]))]
        texts = list(map(self._document.as_text, holder[key], places))
        for text, at in zip(texts, places, strict=True):
            self._fits(text, at, str, f'an entry of "{key}"')
        return texts

    def _keys(
        self, value: Any, where: Where, kinds: Mapping[str, Any], what: str, advice: str = ""
    ) -> dict[str, Any]:
        """The keys that are known and have a value of the right kind."""
        found = {}
        for key, item in value.items() if value and self._fits(value, where, dict, what) else ():
            at, kind = (*where, key), kinds.get(key)
            if kind is None:
                remedy = did_you_mean(str(key), kinds, f"Use {', '.join(kinds)}. {advice}".strip())
                self._report(at, f'"{key}" is not a key of {what}.', remedy)
            elif item is not None or kind is object:
                item = self._document.as_text(item, at) if kind is str else item
                item = [item] if kind is list and isinstance(item, str) else item
                if self._fits(item, at, kind, f'"{key}"'):
                    found[key] = item
        if value is not None and not value:
            self._fits(value, where, dict, what)
        return found

    def _fits(self, value: Any, where: Where, kind: Any, what: str) -> bool:
        if isinstance(value, kind):
            return True
        wanted = _WORDS[kind[0] if isinstance(kind, tuple) else kind]
        remedy = 'Put it in quotes if it holds ": ".' if kind is str else f"Write {wanted}."
        if what == "a mock":
            remedy = "Write {result: ...} or {error: ...}, or a list of those."
        self._report(where, f"{what} is {show(value)}, where {wanted} is needed.", remedy)
        return False
