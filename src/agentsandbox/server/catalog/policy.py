"""What the operator lets the definitions that are saved through the API reach."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from agentsandbox.definition.provenance import Grants
from agentsandbox.modules.environment import key_file
from agentsandbox.stores import Store


@dataclass(frozen=True, slots=True)
class Policy:
    """The options of `agentsandbox serve`. Relative paths start at the working directory."""

    imports: Sequence[str] = ()
    """`--import`: files and packages, which are imported for every pipeline."""
    env: Sequence[str] = ()
    """`--allow-env`: names that may be read as `env.NAME` or `secrets.NAME`."""
    paths: Sequence[str | PathLike[str]] = ()
    """`--allow-path`: files and folders that may be read and written."""
    config: Sequence[str] = ()
    """`--allow-config`: reserved keys that may be set, such as `notification.url`."""

    def entries(self) -> tuple[str, ...]:
        """`imports`, as they can be found from any folder."""
        return tuple(str(Path(it).resolve()) if it.endswith(".py") else it for it in self.imports)

    def grants(self, store: Store) -> Grants:
        paths = [Path(path).expanduser().resolve() for path in self.paths]
        return Grants.of(
            imports=self.entries(),
            env=self.env,
            read=paths,
            write=paths,
            settings=self.config,
            private=(path.resolve() for path in _private(store)),
        )


def _private(store: Store) -> Iterator[Path]:
    # The environment of a process can be read there.
    yield from (key_file().parent, Path("/proc"))
    if store.url.startswith("sqlite:///"):
        file = Path(store.url.removeprefix("sqlite:///")).expanduser()
        yield from (Path(f"{file}{suffix}") for suffix in ("", "-wal", "-shm", "-journal"))
