"""What the figures are taken on: the machine, and the peers' environment."""

import json
import os
import platform
import re
import subprocess
import sys
import venv
from pathlib import Path

import psutil

from benchmarks.contenders import PEERS
from benchmarks.sampling import Failed

_LIST_VERSIONS = """
import json, sys
from importlib.metadata import distributions
found = {name: each.version for name in sys.argv[1:] for each in distributions(name=name)}
print(json.dumps(found))
"""


def describe_machine() -> str:
    listing = Path("/proc/cpuinfo")
    model = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    processor = model[1] if model else platform.processor() or platform.machine()
    memory = psutil.virtual_memory().total / 2**30
    return f"{os.cpu_count()} cores of {processor}, {memory:.0f} GiB, {platform.system()}"


def set_up_peers(folder: Path, requirements: Path) -> str:
    """The interpreter of an environment with those requirements, which is made if need be."""
    python, installed = folder / "bin/python", folder / "installed.txt"
    wanted = requirements.read_text()
    if not (installed.exists() and installed.read_text() == wanted):
        print(f"Installing the peers in {folder}", file=sys.stderr, flush=True)
        venv.create(folder, symlinks=True, with_pip=True)
        command = [python, "-m", "pip", "install", "--quiet", "-r", requirements]
        if subprocess.run(command, stdout=sys.stderr).returncode:
            raise Failed("The peers could not be installed. To run without them, pass --peers.")
        installed.write_text(wanted)
    return str(python)


def installed_peers(python: str) -> dict[str, str]:
    """The version of each peer that this interpreter has."""
    command = [python, "-c", _LIST_VERSIONS, *(peer.package for peer in PEERS.values())]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return {name: found[peer.package] for name, peer in PEERS.items() if peer.package in found}
