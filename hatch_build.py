"""Builds the web page into the package. All else installs without npm, or when npm fails."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PAGE = "src/agentsandbox/server/page"
_SECONDS = 300
_INSTALL = ("ci", "--ignore-scripts", "--include=dev", "--prefer-offline", "--fetch-retries=0")


class PageHook(BuildHookInterface):
    """$AGENTSANDBOX_PAGE is `skip` to leave npm alone, or `require` to fail without the page."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        wish, page = os.environ.get("AGENTSANDBOX_PAGE"), Path(self.root, PAGE)
        if wish == "skip":
            return
        try:
            self._npm(*_INSTALL)
            self._npm("run", "build")
        except (OSError, subprocess.SubprocessError) as error:
            if wish == "require":
                raise
            # One from an earlier build may not fit this API.
            shutil.rmtree(page, ignore_errors=True)
            self.app.display_warning(f"The web page is left out: {error}")
        else:
            # Hatch leaves out what git ignores.
            build_data["artifacts"].append(f"/{PAGE}")

    def _npm(self, *arguments: str) -> None:
        command = [shutil.which("npm") or "npm", *arguments]
        subprocess.run(command, cwd=Path(self.root, "web"), check=True, timeout=_SECONDS)
