"""Real Chromium, on a fresh build of the page, against a real `agentsandbox serve`."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.servers import find_program
from tests.web.site import WEB, Site

# Only a failing test waits so long, or one on a loaded machine.
PATIENCE_MS = 60_000


def pytest_itemcollected(item):
    """The first test also builds the page, and the journey makes a hundred moves."""
    item.add_marker(pytest.mark.timeout(400))


@pytest.fixture(scope="session")
def built_page(tmp_path_factory):
    """Not the installed one, which may be older than the source. $BUILT_PAGE names another."""
    npm = find_program("npm", "npm")
    if not (WEB / "node_modules").is_dir():
        pytest.skip("The page's libraries are missing. Install them: npm ci --prefix web")
    if given := os.environ.get("BUILT_PAGE"):
        return Path(given)
    folder = tmp_path_factory.mktemp("page")
    subprocess.run([npm, "run", "build", "--", "--outDir", folder], cwd=WEB, check=True)
    return folder


# Playwright keeps an event loop running, which must be gone before any async test.
@pytest.fixture(scope="module")
def browser():
    reason = "Playwright is missing. Install it: pip install playwright"
    playwright = pytest.importorskip("playwright.sync_api", reason=reason)
    playwright.expect.set_options(timeout=PATIENCE_MS)
    chromium = find_program("chromium", "chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def files():
    """What the served folder holds, by name. A test file overrides this."""
    return {}


@pytest.fixture(scope="module")
def site(built_page, files):
    with Site(built_page, files).running() as server:
        yield server


@pytest.fixture
def page(browser, site):
    """A tab that has not signed in. A script's error or a request elsewhere fails the test."""
    context = browser.new_context(viewport={"width": 1366, "height": 768}, locale="en-US")
    context.set_default_timeout(PATIENCE_MS)
    faults = []

    def check_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:")):
            faults.append(request.url)

    def check_message(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", check_request)
    context.on("console", check_message)
    yield context.new_page()
    context.close()
    assert faults == []
