"""What happens when parallel writes to one key meet."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from agentsandbox.engine.views import cover, sees
from agentsandbox.engine.writes import (
    Ambiguous,
    Author,
    Path,
    Write,
    dotted,
    prefixes,
    value_at,
    with_parts,
)
from agentsandbox.errors import DataError
from agentsandbox.values.equality import equivalent


class Collision(DataError):
    """Parallel steps wrote one key in ways that cannot both hold."""


class _Part(NamedTuple):
    write: Write
    author: Author
    value: Any


def reconcile(key: str, base: Any, writes: list[Write]) -> Write:
    """One write that stands for `writes`, some of which are parallel. They are in label order."""
    standing = _standing(writes)
    clash = _clash(key, standing)
    last = writes[-1].author
    if not clash:
        parts = [(path, part) for path, group in standing.items() for part in group]
        parts.sort(key=lambda found: (len(found[0]), found[1].write.label))
        value = with_parts(key, base, [(path, part.value) for path, part in parts])
        return Write(value, last, {path: (part.author, part.value) for path, part in parts})
    path, rivals = clash
    if all(part.author.returned for part in rivals):
        everyone = [author for part in standing.get((), rivals) for author in _authors(part)]
        named = [author for part in rivals for author in _authors(part)]
        return Write(Ambiguous(list(dict.fromkeys([*named, *everyone]))), last)
    first, second = (part.author.step for part in rivals)
    raise Collision(
        f'the parallel steps "{first}" and "{second}" both wrote "{dotted(key, path)}". '
        f'Put one after the other, write different keys, or give "{key}" a reducer.'
    )


def still_standing(writes: list[Write]) -> list[Write]:
    """Those of which a part is left. No write that comes later can bring another back."""
    left = {part.write for group in _standing(writes).values() for part in group}
    return [write for write in writes if write in left]


def _authors(part: _Part) -> list[Author]:
    return part.value.authors if isinstance(part.value, Ambiguous) else [part.author]


def _standing(writes: list[Write]) -> dict[Path, list[_Part]]:
    """For each path, the parts that no later step has overwritten."""
    overwritten: dict[Path, list[int]] = {}
    standing: dict[Path, list[_Part]] = {}
    for write in reversed(writes):
        # All that is left has been overwritten whole.
        if (whole := overwritten.get(())) and whole[0] <= writes[0].label <= write.label < whole[1]:
            break
        for path, (author, value) in reversed(write.all_parts().items()):
            for prefix in prefixes(path):
                if prefix in overwritten and sees(overwritten[prefix], write.label):
                    break
            else:
                standing.setdefault(path, []).append(_Part(write, author, value))
                cover(overwritten.setdefault(path, []), write.view)
    return {path: group[::-1] for path, group in reversed(standing.items())}


def _clash(key: str, standing: dict[Path, list[_Part]]) -> tuple[Path, list[_Part]] | None:
    """Two parts that collide, preferring two that fail the run to two that are ambiguous."""
    gentle = None
    for path, group in standing.items():
        for other, part, theirs in _rivals(key, path, group, standing):
            if gentle and other.author.returned and part.author.returned:
                continue
            both_read = key in part.author.read and key in other.author.read
            if both_read or isinstance(theirs, Ambiguous) or not equivalent(theirs, part.value):
                rivals = sorted((other, part), key=lambda rival: rival.write.label)
                if not (other.author.returned and part.author.returned):
                    return path, rivals
                gentle = path, rivals
    return gentle


def _rivals(
    key: str, path: Path, group: list[_Part], standing: dict[Path, list[_Part]]
) -> Iterable[tuple[_Part, _Part, Any]]:
    """Pairs of parallel parts that overlap at `path`, with the first one's value there."""
    # Equality is transitive, so a few well-chosen parts stand for the whole group.
    strict = next((part for part in group if not part.author.returned), group[0])
    reader = next((part for part in group if key in part.author.read), strict)
    samples, above = [strict] if reader is strict else [strict, reader], prefixes(path)[:-1]
    for part in group:
        for other in samples:
            if other is not part:
                yield other, part, other.value
        for prefix in above:
            for other in standing.get(prefix, ()):
                if other.write is not part.write and not sees(part.write.view, other.write.label):
                    yield other, part, value_at(other.value, path[len(prefix) :])
