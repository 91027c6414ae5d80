"""Runs the examples in the README and the docs, a page at a time, in an empty folder.

A block with a `title` is saved under that name. A YAML block that is a whole pipeline is loaded,
and run if it ends in `# gives RESULT`. Python blocks run in order, and may await. In a `console`
block, the lines that start with `$ agentsandbox` run, with the oldest open one for `QUESTION`.
"""

import ast
import inspect
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from agentsandbox import Orchestrator, SyncRuns

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
RUNNABLE = ("python", "yaml", "console")


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


async def run_yaml(code):
    if re.search(r"^modules:", code, re.MULTILINE):
        Path("example.yaml").write_text(code, encoding="utf-8")
        orchestrator = Orchestrator("example.yaml")
        if gives := re.search(r"^# gives (.+)", code, re.MULTILINE):
            assert await orchestrator.run() == yaml.safe_load(gives[1])
    else:
        assert yaml.safe_load(code)


def run_commands(code):
    for line in re.findall(r"^\$ (agentsandbox .+)", code.replace("\\\n", ""), re.MULTILINE):
        command = [sys.executable, "-m", *shlex.split(line, comments=True)]
        if "QUESTION" in command:
            command[command.index("QUESTION")] = SyncRuns().inbox()[0].id
        done = subprocess.run(command, capture_output=True, encoding="utf-8")
        expected = re.search(r"# exits (\d+)", line)
        assert done.returncode == (int(expected[1]) if expected else 0), f"{line}\n{done.stderr}"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(language in RUNNABLE for language, _, _ in blocks(page))],
    ids=lambda page: page.name,
)
async def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, title, code in blocks(page):
        if title:
            Path(title).write_text(code, encoding="utf-8")
        elif language == "python":
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            if inspect.iscoroutine(work := eval(compile(code, page, "exec", flags), names)):
                await work
        elif language == "yaml":
            await run_yaml(code)
        elif language == "console":
            run_commands(code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_is_current(tmp_path):
    """In a process of its own, since other tests register modules under built-in names."""
    subprocess.run([sys.executable, ROOT / "scripts/reference.py", tmp_path], check=True)
    fresh, stored = (
        {page.name: page.read_text(encoding="utf-8") for page in folder.glob("*.md")}
        for folder in (tmp_path, ROOT / "docs/reference")
    )
    assert stored == fresh, "Run: make reference"


def test_the_index_lists_every_page():
    docs = ROOT / "docs"
    linked = set(re.findall(r"\]\(([^)#]+)", (docs / "index.md").read_text(encoding="utf-8")))
    pages = {page.relative_to(docs).as_posix() for page in docs.rglob("*.md")}
    assert pages - linked == {"index.md"}


def test_the_readme_names_every_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    section = readme.partition("## Extras")[2].partition("\n## ")[0]
    assert set(project["optional-dependencies"]) <= set(re.findall(r"`(\w+)`", section))
