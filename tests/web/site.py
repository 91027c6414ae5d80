"""The server that the browser tests use, and what they check on every view."""

import json
import sys
import time
import urllib.request
from pathlib import Path

from tests.servers import Server

WEB = Path(__file__).parents[2] / "web"
TOKEN = "an-admin-token-for-the-browser-tests"
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"

_SERVE = f"""
import os, pathlib, sys
os.environ["AGENTSANDBOX_TOKEN"] = {TOKEN!r}
from agentsandbox.cli import main
from agentsandbox.server import pages
pages.FOLDER = pathlib.Path(sys.argv.pop(1))
sys.exit(main())
"""
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Site(Server):
    """`agentsandbox serve` in a folder of `files`, with the page in `built`."""

    def __init__(self, built, files, *options):
        super().__init__()
        self.url, self.files = f"http://127.0.0.1:{self.port}", files
        serve = ["serve", "--port", str(self.port), *options]
        self.command = [sys.executable, "-c", _SERVE, str(built), *serve]

    def set_up(self):
        for name, text in self.files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def is_ready(self):
        try:
            return bool(self.call("GET", "/healthz"))
        except OSError:
            return False

    def call(self, method, path, body=None):
        """As an admin. Bytes are sent as a file, and any other body as JSON."""
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/octet-stream"}
        if not isinstance(body, bytes | None):
            body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
        request = urllib.request.Request(self.url + path, body, headers, method=method)
        with _direct.open(request, timeout=100) as response:
            return json.loads(response.read() or "null")

    def token(self, name, role):
        return self.call("POST", "/api/tokens", {"name": name, "role": role})["token"]

    def open(self, page, route="/", token=TOKEN):
        """Signs in, as a person would, and lands on the route."""
        page.goto(f"{self.url}/#{route}")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        page.get_by_role("navigation", name="Main").wait_for()


def expect(subject):
    """Playwright's, imported late so that a test without it is skipped."""
    from playwright import sync_api

    return sync_api.expect(subject)


def eventually(read, **wanted):
    """What `read` gives, once it has these values."""
    deadline = time.monotonic() + 60
    while not wanted.items() <= (found := read()).items():
        assert time.monotonic() < deadline, found
        time.sleep(0.05)
    return found


def check_accessible(page):
    """axe finds no serious violation in what is shown, in either theme."""
    page.evaluate((WEB / "node_modules/axe-core/axe.min.js").read_text())
    for theme in ("dark", "light"):
        page.emulate_media(color_scheme=theme)
        page.locator(f"html[data-theme={theme}]").wait_for()
        found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        serious = [
            (each["id"], node["html"], node["failureSummary"])
            for each in found
            if each["impact"] in ("serious", "critical")
            for node in each["nodes"]
        ]
        assert not serious, f"In the {theme} theme: {serious}"
