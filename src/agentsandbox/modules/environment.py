"""`env.NAME` and `secrets.NAME`: the process's variables, then those in a `.env` file."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from agentsandbox.errors import ConfigError, TemplateError
from agentsandbox.observe.redaction import remember_secret


class Variables(Mapping[str, str]):
    """Answers for one name at a time, and lists none."""

    def __init__(self, folder: Path, secret: bool) -> None:
        self.folder, self._secret = folder, secret

    def __getitem__(self, name: str) -> str:
        value = os.environ.get(str(name))
        if value is None:
            found = (_read(folder / ".env", name) for folder in (self.folder, Path.cwd()))
            value = next((each for each in found if each is not None), None)
        if value is None:
            raise KeyError(name)
        if self._secret:
            remember_secret(value, name, str(self.folder))
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0


class GrantedVariables(Variables):
    """Another name is an error, even with a default, whether or not it is set."""

    def __init__(self, folder: Path, secret: bool, names: Collection[str]) -> None:
        super().__init__(folder, secret)
        self._names = names

    def __getitem__(self, name: str) -> str:
        if name not in self._names:
            raise TemplateError(*not_granted(name))
        return super().__getitem__(name)


def not_granted(name: str) -> tuple[str, str]:
    """A cause and a remedy."""
    cause = f'a pipeline saved through the API may not read the variable "{name}".'
    return cause, f"To allow it, serve with --allow-env {name}"


def _read(file: Path, name: str) -> str | None:
    value = _parse(file, file.stat().st_mtime_ns).get(name) if file.is_file() else None
    if value and value[0] in "“‘„" and value[-1] in "”’“":
        bare = rf"^\s*(export\s+)?{re.escape(name)}\s*=\s*{value[0]}"
        if re.search(bare, file.read_text("utf-8-sig"), re.MULTILINE):
            cause = f"{file}: the value of {name} is in curly quotes, which would be part of it."
            raise ConfigError(f"{cause} Use straight quotes, also around curly ones that you mean.")
    return value


@lru_cache(maxsize=32)
def _parse(file: Path, modified: int) -> Mapping[str, str | None]:
    from dotenv import dotenv_values

    try:
        # With interpolation, a password that holds ${...} would be changed in silence.
        return dotenv_values(file, encoding="utf-8-sig", interpolate=False)
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def key_file() -> Path:
    """The user's key. It is away from any store, so that a copy of one gives nothing away."""
    folder = os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or "~/.config"
    # Unlike `Path.expanduser`, it does not raise for a user who has no home.
    return Path(os.path.expanduser(folder), "agentsandbox", "key")  # noqa: PTH111
