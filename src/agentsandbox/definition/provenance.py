"""Where a served definition came from, and what it may reach. Runs store it, with their program."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from agentsandbox.definition.loading import Definition


@dataclass(frozen=True, slots=True)
class Grants:
    """All that a definition which is not the operator's may reach. Paths are real and absolute."""

    imports: tuple[str, ...] = ()
    """Packages, and the paths of files."""
    env: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    """Reserved config: `type.key` for any value, or the digest of one node's own values."""
    private: tuple[str, ...] = ()
    """Out of reach, even inside a folder that is allowed."""
    fixed: tuple[str, ...] = ()
    """Files that the server runs, which are never written."""

    def __or__(self, other: "Grants") -> Self:
        return self.of(**{key: [*mine, *getattr(other, key)] for key, mine in self.data().items()})

    @classmethod
    def of(cls, **lists: Iterable[object]) -> Self:
        return cls(**{key: tuple(sorted(set(map(str, items)))) for key, items in lists.items()})

    def data(self) -> dict[str, list[str]]:
        return {each.name: list(getattr(self, each.name)) for each in fields(self)}


@dataclass(frozen=True, slots=True)
class Provenance:
    folder: str
    """The one that is served."""
    revision: int | None = None
    """None for a nested file, and for what is computed."""
    imports: tuple[str, ...] = ()
    """The operator's, which any process that takes a run up must also run."""
    grants: Grants | None = None
    """None if the operator wrote it."""
    find: "Callable[[str], Definition] | None" = field(default=None, compare=False)
    """Gives a stored definition by name, or raises `PipelineError`. It is not stored."""

    def data(self) -> dict[str, Any]:
        grants = self.grants and self.grants.data()
        return {
            "folder": self.folder,
            "revision": self.revision,
            "imports": list(self.imports),
            "grants": grants,
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        grants = data["grants"] and Grants.of(**data["grants"])
        return cls(data["folder"], data["revision"], tuple(data["imports"]), grants)
