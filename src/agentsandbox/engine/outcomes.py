"""Works out what a step that has ended writes to the context."""

import re
from collections.abc import Collection
from typing import Any

from agentsandbox.engine.batches import Batch
from agentsandbox.engine.events import ASSIGN, PATCH, Edit
from agentsandbox.engine.failures import Failure
from agentsandbox.engine.graph import SET
from agentsandbox.engine.reducers import (
    builds_on,
    cannot_remove,
    contribution,
    difference,
    fold,
    starts_with,
)
from agentsandbox.engine.scope import ERRORS, plain
from agentsandbox.engine.steps import LiveStep, Nest
from agentsandbox.engine.writes import (
    MISSING,
    UNFOLDED,
    Author,
    Path,
    Write,
    value_at,
    with_parts,
)
from agentsandbox.errors import DataError
from agentsandbox.values import SCALARS, fields_of, patch, same, touched

Writes = dict[str, Write]


def visible(step: LiveStep, key: str) -> Any:
    """The key's value for the step, or MISSING if it has none that can be read."""
    try:
        return step.get(key)
    except (KeyError, DataError):
        return MISSING


def add_edits(writes: Writes, step: LiveStep, edits: Collection[Edit], author: Author) -> None:
    for key, how, change in edits:
        old = visible(step, key)
        new = change if how == ASSIGN else patch(old, change) if how == PATCH else MISSING
        if reducer := step.scope.reducers.get(key):
            if new is MISSING:
                raise cannot_remove(reducer, key)
            if how == ASSIGN and not builds_on(reducer, old, new):
                old = MISSING
            _contribute(writes, step, key, difference(reducer, key, old, new), author)
        elif step.batch:
            raise DataError(
                f'an item of "for_each" changed "{key}" in self.context, but items run side by '
                f'side. Return the value instead, or give "{key}" a reducer.'
            )
        elif how == PATCH and step.scope.find(key, step.view) is not MISSING:
            paths = touched(old, change)
            parts = {path: (author, value_at(new, path)) for path in paths}
            writes[key] = Write(new, author, None if paths == [()] else parts)
        else:
            writes[key] = Write(new, author)


def add_result(
    writes: Writes, step: LiveStep, result: Any, read: Collection[str], merge: bool
) -> None:
    """Adds the result by field, or whole under `output_to_context` or `<id>_output`."""
    node, reducers = step.node, step.scope.reducers
    cls = type(result)
    fields = None if not merge or cls in SCALARS else result if cls is dict else fields_of(result)
    if step.batch:
        if fields and not reducers.keys().isdisjoint(fields):
            author = Author(step.path, node, result, read, True)
            for key in fields:
                if key in reducers:
                    _return(writes, step, key, fields[key], author)
    elif node.destination:
        author = Author(step.path, node, result, read, False)
        _put(writes, step, node.destination[0], node.destination[1:], result, author)
    elif fields is not None:
        returned = node.kind is not SET
        author = Author(step.path, node, result, read, returned, result if returned else None)
        for key, value in fields.items():
            if key in reducers:
                _return(writes, step, key, value, author)
            elif key != "routed_to" or not returned:
                writes[key] = Write(value, author)
    elif result is not None:
        author = Author(step.path, node, result, read, False)
        _put(writes, step, node.output_key, (), result, author)


def add_failure(writes: Writes, step: LiveStep, failure: Failure) -> None:
    """Adds the failure to the run's errors, and unsets what the node wrote in an earlier pass."""
    author = Author(step.path, step.node, None, (), True)
    _contribute(writes, step, ERRORS, list(failure.messages), author)
    place = _in_any_pass(step.path)
    for key, write in step.scope.in_loops(step.view).items():
        if key not in writes and key not in step.scope.reducers:
            for path, (writer, _) in write.all_parts().items():
                if _made_at(writer, place):
                    _put(writes, step, key, path, MISSING, author)


def _in_any_pass(path: str) -> str:
    return re.sub(r"#\d+", "", path)


def _made_at(author: Author | None, place: str) -> bool:
    while author and _in_any_pass(author.step) != place:
        author = author.inner
    return author is not None


def nest_outcome(
    nest: Nest, output: tuple[Any] | None, read: Collection[str]
) -> tuple[Any, Writes]:
    """The result and the writes of a nested graph, given any `output` and the keys that it read."""
    assert nest.inner
    scope, view = nest.inner.scope, nest.inner.final_view()
    written: Writes = {}
    writes: Writes = {}
    if output and nest.node.is_agent:
        add_result(writes, nest, output[0], (), False)
        return output[0], writes
    for key, write in scope.changes(view).items():
        if key not in scope.reducers:
            written[key] = Write(write.value, write.author) if key in scope.base else write
        elif scope.reducers[key] == nest.scope.reducers.get(key):
            writes[key] = write
        else:
            written[key] = Write(plain({key: scope.find(key, view)})[key], write.author)
    if output:
        own = {*scope.base, *scope.histories} if scope.parent else read
        _add_output(writes, nest, output[0], [key for key in read if key not in own])
        return output[0], writes
    result = plain({key: write.value for key, write in written.items()})
    if not nest.batch and not nest.node.destination:
        _add_nested(writes, nest, result, written)
        return result, writes
    add_result(writes, nest, result, (), True)
    if writes and nest.batch and nest.batch.of_rows:
        # A row is a run of its own to the user, so it shows its reducer keys and errors too.
        return scope.listing(view, own=True), writes
    return result, writes


def _add_nested(writes: Writes, step: LiveStep, result: dict[str, Any], written: Writes) -> None:
    """Merges a nested graph's result, keeping the paths and deletions that a dict cannot show."""

    def outer(inner: Author) -> Author:
        return Author(step.path, step.node, result, inner.read, True, inner.source, inner)

    for key, write in written.items():
        author = outer(write.author)
        if key not in step.scope.reducers:
            parts = write.parts and {
                at: (outer(by), part) for at, (by, part) in write.parts.items()
            }
            writes[key] = Write(write.value, author, parts)
        elif key in result:
            _return(writes, step, key, result[key], author)
    for key, value in result.items():
        if key not in written:
            # The `<id>_output` that stands for an ambiguous key, which its error says to read.
            _put(writes, step, key, (), value, Author(step.path, step.node, result, (), True))


def _add_output(writes: Writes, step: LiveStep, output: Any, outer: list[str]) -> None:
    """Adds a nested graph's `output`. What its steps gave to a reducer key is not given twice.

    Nor is what the key held already, if it is among the `outer` keys that the `output` has read.
    """
    rest: Writes = {}
    add_result(rest, step, output, (), True)
    for key, write in rest.items():
        if key in outer and write.value is UNFOLDED and same(write.given, visible(step, key)):
            continue
        if key not in writes:
            writes[key] = write
        elif step.node.destination:
            _contribute(writes, step, key, write.given, write.author)


def batch_writes(batch: LiveStep, results: list[Any] | None) -> Writes:
    """What the items gave to reducers, in input order, and the list of their results."""
    assert isinstance(batch, Batch)
    writes = {}
    for key in sorted(batch.given):
        items = [write for _, write in sorted(batch.given[key].items())]
        given = fold(batch.scope.reducers[key], key, MISSING, (write.given for write in items))
        writes[key] = Write(UNFOLDED, items[-1].author, None, given)
    add_result(writes, batch, results, (), False)
    return writes


def _return(writes: Writes, step: LiveStep, key: str, value: Any, author: Author) -> None:
    reducer = step.scope.reducers[key]
    old: Any = visible(step, key) if key in author.read else MISSING
    if step.node.kind is SET and old is not MISSING:
        return _contribute(writes, step, key, difference(reducer, key, old, value), author)
    if reducer == "append" and old and starts_with(value, old) and len(value) > len(old):
        raise DataError(
            f'"{key}" has the reducer "append", and the step returned all of it again with more, '
            "which would double it. Return only the new items."
        )
    if value is not None or reducer == "append":
        _contribute(writes, step, key, contribution(reducer, key, value), author)
    return None


def _contribute(writes: Writes, step: LiveStep, key: str, given: Any, author: Author) -> None:
    if key in writes:
        given = fold(step.scope.reducers[key], key, MISSING, [writes[key].given, given])
    writes[key] = Write(UNFOLDED, author, None, given)


def _put(writes: Writes, step: LiveStep, key: str, path: Path, value: Any, author: Author) -> None:
    if key in step.scope.reducers:
        if path and step.scope.reducers[key] == "merge":
            old = visible(step, key)
            value = {path[0]: with_parts(key, old, [(path, value)])[path[0]]}
        elif path:
            raise DataError(f'cannot write inside "{key}", which has a reducer other than "merge".')
        _return(writes, step, key, value, author)
    elif not path:
        writes[key] = Write(value, author)
    else:
        earlier = writes.get(key)
        base = earlier.value if earlier else step.scope.find(key, step.view)
        write = Write(with_parts(key, base, [(path, value)]), author, {path: (author, value)})
        writes[key] = write.after(earlier) if earlier else write
