"""The definitions that a server has."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agentsandbox.client.api import Api, path_of
from agentsandbox.client.faults import NotFound
from agentsandbox.definition.reading import parse, read_text
from agentsandbox.errors import InputError, Problem
from agentsandbox.runtime.references import is_pipeline_file, name_in


@dataclass(frozen=True, slots=True)
class Draft:
    """A pipeline's file. None of its imports is executed."""

    file: str
    name: str
    text: str

    @classmethod
    def read(cls, file: str) -> "Draft":
        document = parse(text := read_text(file), file)
        return cls(file, name_in(document, Path(file)), text)


class NotServed(InputError):
    """The server has another text for the file's pipeline; or, with no `revision`, none."""

    def __init__(self, draft: Draft, url: str, revision: int | None) -> None:
        cause = f'{url} has no pipeline "{draft.name}".'
        if revision:
            cause = f'this file differs from revision {revision} of "{draft.name}" at {url}.'
        super().__init__(Problem(cause, "A server runs only what it has.", draft.file))
        self.draft, self.revision = draft, revision


class Pipelines:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def find(self, name_or_file: str) -> tuple[str, int]:
        """Its name and its latest revision. Raises `NotServed` unless a file has that text."""
        if not is_pipeline_file(name_or_file):
            return name_or_file, (await self.get(name_or_file))["revision"]
        draft, url = Draft.read(name_or_file), self._api.address.url
        try:
            found = await self.compare(draft)
        except NotFound:
            raise NotServed(draft, url, None) from None
        if not found["same"]:
            raise NotServed(draft, url, found["revision"])
        return draft.name, found["revision"]

    async def compare(self, draft: Draft) -> Any:
        """On the server, since the text that it gives out may be masked."""
        path = path_of("pipelines", draft.name, "compare")
        return await self._api.post(path, {"text": draft.text})

    async def listed(self) -> Any:
        return await self._api.get("pipelines")

    async def get(self, name: str, revision: int | None = None) -> Any:
        return await self._api.get(path_of("pipelines", name), revision=revision)

    async def inputs(self, name: str) -> list[str]:
        form = await self._api.get(path_of("pipelines", name, "inputs"))
        return [each["name"] for each in form["fields"]]

    async def revisions(self, name: str) -> Any:
        return await self._api.get(path_of("pipelines", name, "revisions"))

    async def diff(self, name: str, a: int, b: int) -> str:
        return str((await self._api.get(path_of("pipelines", name, "diff"), a=a, b=b))["diff"])

    async def push(self, draft: Draft, based_on: int | None) -> tuple[Any, bool]:
        """The revision that has the text, and whether it is new. By default on the latest."""
        if based_on is None:
            with suppress(NotFound):
                # Saving a file of the server's own folder again would cost it its trust.
                if (latest := await self.compare(draft))["same"]:
                    return await self.get(draft.name), False
                based_on = latest["revision"]
        body = {"text": draft.text, "based_on": based_on}
        try:
            saved = await self._api.send("PUT", path_of("pipelines", draft.name), body)
        except InputError as error:
            error.problems = tuple(_in_file(each, draft) for each in error.problems)
            raise
        return saved, saved["revision"] != based_on

    async def rollback(self, name: str, revision: int) -> Any:
        return await self._api.post(path_of("pipelines", name, "rollback"), {"revision": revision})


def _in_file(problem: Problem, draft: Draft) -> Problem:
    """The server calls the text by its pipeline's name."""
    return replace(problem, file=draft.file) if problem.file == f"{draft.name}.yaml" else problem
