"""Which of the host's files a sandbox sees. Each is at the same path inside as outside."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from agentsandbox.errors import ConfigError
from agentsandbox.modules.builtin.sandbox.config import MB, SandboxConfig
from agentsandbox.modules.environment import key_file

Mounts = dict[Path, list[str]]
"""Bubblewrap's options for each place."""

# Not a prefix as a whole: a project may be in /usr/src, or be its own virtual environment.
_PROGRAMS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "pyvenv.cfg")
_SETTINGS = ("/etc/alternatives", "/etc/ld.so.cache")
_ROOT = Path("/")


def working_folder(folder: Path) -> Path:
    """The pipeline's folder, so that a relative path means the same inside."""
    folder = folder.resolve()
    return Path("/tmp") if folder == _ROOT else folder


def scratch_folders(folder: Path) -> set[Path]:
    return {Path("/tmp"), Path("/dev/shm"), working_folder(folder)}


def mount_options(config: SandboxConfig, folder: Path) -> list[str]:
    folder = folder.resolve()
    size = str(config.disk_mb * MB)
    mounts = {
        place: ["--perms", "0777", "--size", size, "--tmpfs", str(place)]
        for place in scratch_folders(folder)
    }
    mounts |= _system()
    sealed = [_ROOT, Path("/dev"), Path("/proc")]

    def hide(path: Path) -> None:
        if path.is_dir():
            mounts[path] = ["--tmpfs", str(path)]
            sealed.append(path)
        elif path.exists():
            mounts[path] = ["--ro-bind", "/dev/null", str(path)]

    if Path.cwd() not in mounts and _shows(mounts, Path.cwd()):
        hide(Path.cwd())
    for paths, option in ((config.read, "--ro-bind"), (config.write, "--bind")):
        for path in paths:
            granted = _granted(folder / path, folder, create=option == "--bind")
            mounts[granted] = [option, str(granted), str(granted)]
    for path in _private(folder):
        if _shows(mounts, path):
            hide(path)
    options = ["--dev", "/dev", "--proc", "/proc"]
    for place in sorted(mounts):
        options += mounts[place]
    # Bubblewrap's own folders are in memory, and have no size.
    return options + [word for place in sealed for word in ("--remount-ro", str(place))]


@cache
def _system() -> Mounts:
    prefixes = {"/", "/usr", "/usr/local", sys.prefix, sys.base_prefix, sys.base_exec_prefix}
    paths = [Path(prefix, name) for prefix in prefixes for name in _PROGRAMS]
    mounts = {
        path: ["--ro-bind", str(path), str(path)]
        for path in (*paths, *map(Path, _SETTINGS))
        if path.exists()
    }
    # The interpreter may be reached through links that lie outside all of those.
    link = Path(sys.executable)
    while link.is_symlink():
        link = Path(os.path.normpath(link.parent / link.readlink()))
        if not _shows(mounts, link):
            mounts[link] = ["--symlink", str(link.resolve()), str(link)]
    if (real := link.resolve()) == link or not _shows(mounts, real):
        mounts[real] = ["--ro-bind", str(real), str(real)]
    return mounts


def _shows(mounts: Mounts, path: Path) -> bool:
    """Whether the host's file is what the sandbox would find there."""
    nearest = next((mounts[place] for place in (path, *path.parents) if place in mounts), [""])
    return nearest[0] in ("--bind", "--ro-bind")


def _granted(path: Path, folder: Path, create: bool) -> Path:
    real, written = path.resolve(), Path(os.path.normpath(path))
    # An earlier step with `write` could have left the link.
    if written.is_relative_to(folder) and real != written:
        raise ConfigError(f"{written} is reached by a link. If you mean {real}, grant that.")
    if real == _ROOT or real.parts[1] in ("proc", "sys", "dev"):
        raise ConfigError(f"{real} cannot be granted. Grant the folders that the step needs.")
    if not real.exists():
        if not create:
            raise ConfigError(f'"read" grants {real}, which does not exist.')
        real.mkdir(parents=True, exist_ok=True)
    return real


def _private(folder: Path) -> Iterator[Path]:
    """What stays hidden even inside a granted folder."""
    yield key_file().parent.resolve()
    for home in {folder, Path.cwd()}:
        yield from ((home / name).resolve() for name in (".env", ".agentsandbox"))
    store = os.environ.get("AGENTSANDBOX_STORE", "")
    if store.startswith("sqlite:///"):
        file = Path(store.removeprefix("sqlite:///")).expanduser().resolve()
        yield from (Path(f"{file}{suffix}") for suffix in ("", "-wal", "-shm"))
