import os
import secrets
import tempfile
from pathlib import Path

import pytest


def pytest_configure(config):
    """Tests, and the processes that they start, never see or make the user's own key."""
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    os.environ["XDG_CONFIG_HOME"] = folder.name
    os.environ.pop("AGENTSANDBOX_KEY", None)
    (key := Path(folder.name, "agentsandbox", "key")).parent.mkdir()
    key.write_text(secrets.token_urlsafe())


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _refuse_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield), collector.config)


def _refuse_skip(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr}"
    return report
