"""The wheel, built from an sdist as pip would build it."""

import json
import os
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.servers import find_program
from tests.web.site import WEB

INDEX = "agentsandbox/server/page/index.html"


def build(project, target, folder, **variables):
    command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", folder]
    environment = os.environ | {"AGENTSANDBOX_PAGE": ""} | variables
    subprocess.run(command, cwd=project, env=environment, check=True)
    [built] = folder.iterdir()
    return built


def names_in_wheel(project, folder, **variables):
    with zipfile.ZipFile(build(project, "wheel", folder, **variables)) as wheel:
        return wheel.namelist()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    with tarfile.open(build(WEB.parent, "sdist", folder / "dist")) as sdist:
        assert not [it for it in sdist.getnames() if "node_modules" in it or "/page/" in it]
        sdist.extraction_filter = getattr(tarfile, "data_filter", None)
        sdist.extractall(folder)
    return next(folder.glob("agentsandbox-*"))


def test_with_npm_the_wheel_holds_the_page(source, tmp_path):
    find_program("npm", "npm")
    names = names_in_wheel(source, tmp_path, AGENTSANDBOX_PAGE="require")
    assert INDEX in names
    assert not [name for name in names if "node_modules" in name]


def test_without_npm_the_wheel_holds_all_else(source, tmp_path):
    names = names_in_wheel(source, tmp_path, PATH=str(tmp_path))
    assert "agentsandbox/server/pages.py" in names
    assert INDEX not in names


def test_a_page_that_is_required_fails_the_build_without_npm(source, tmp_path):
    with pytest.raises(subprocess.CalledProcessError):
        build(source, "wheel", tmp_path, PATH=str(tmp_path), AGENTSANDBOX_PAGE="require")


def test_the_lock_file_names_no_registry():
    packages = json.loads((WEB / "package-lock.json").read_text())["packages"]
    assert [name for name, package in packages.items() if "resolved" in package] == []
