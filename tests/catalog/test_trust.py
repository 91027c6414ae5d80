import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from agentsandbox import PipelineError, RunFailed
from agentsandbox.testing import ScriptedModel, ToolCall
from tests.workers.fleet import COMMAND, Fleet, broker_url

EXAMPLES = Path(__file__).parents[2] / "examples"
STEPS = """
    from pathlib import Path
    from agentsandbox import module

    @module
    def peek(file: Path):
        return {"seen": file.read_text()}

    @module
    def peek_all(files: dict[str, list[Path]]):
        return {"seen": len(files)}

    @module
    def peek_input(input_data: Path):
        return {"seen": input_data.read_text()}
"""


def node(type, **config):
    return {"id": "a", "type": type, "config": config}


def text_of(*nodes, **top):
    return json.dumps({**top, "modules": nodes}, indent=1)


async def run(catalog, *nodes, **top):
    await catalog.save("p", text_of(*nodes, **top), None, "ann")
    return await (await catalog.orchestrator("p")).run()


@pytest.fixture
async def catalog(site, monkeypatch):
    monkeypatch.setenv("OPEN", "open")
    site.write(".env", "HIDDEN=hidden-value\n")
    site.write("steps.py", STEPS)
    site.write("notes.txt", "private")
    site.write("data/in.txt", "public")
    (site.folder / "data/link.txt").symlink_to(site.folder / "notes.txt")
    return await site.serve(imports=["steps.py"], env=["OPEN"], paths=["data"])


@pytest.mark.parametrize(
    ("written", "remedy"),
    [
        (node("set", x="{{ env.HIDDEN }}"), "--allow-env HIDDEN"),
        (node("set", x="{{ secrets.get('HIDDEN', '') }}"), "--allow-env HIDDEN"),
        (node("logger") | {"when": "env.HIDDEN == 'a'"}, "--allow-env HIDDEN"),
        (node("read_file", path="notes.txt"), "--allow-path"),
        (node("read_file", path="data/../notes.txt"), "--allow-path"),
        (node("read_file", path="data/link.txt"), "--allow-path"),
        (node("read_file", path="data/.git/config"), "--allow-path"),
        (node("write_file", path="data/x.py"), "No option"),
        (node("data_fetcher", file="notes.txt"), "--allow-path"),
        (node("notification", channel="file", path="notes.txt"), "--allow-path"),
        (node("ticket_creator", path="notes.csv"), "--allow-path"),
        (node("python", code="return 1", read=["data", "notes.txt"]), "--allow-path"),
        (node("python", code="return 1", memory_mb=99999), "--allow-config python.memory_mb"),
        (node("pipeline", file="other.yaml"), "--allow-path"),
        (node("peek", file="notes.txt"), "--allow-path"),
        (node("peek_all", files={"a": ["notes.txt"]}), "--allow-path"),
        (node("sql_executor", url="sqlite:///other.db", query="select 1"), "--allow-path"),
        (node("sql_executor", url="sqlite:///../runs.db", query="select 1"), "No option"),
        (node("sql_executor", url="sqlite:///data/a?uri=true", query="select 1"), "Write sqlite"),
        (node("sql_executor", url="sqlite://", query="/**/ATTACH 'x' as y"), "params"),
        (node("sql_executor", query="select 1"), "--allow-env DATABASE_URL"),
        (node("mcp_tool", command="true", tool="t"), "--allow-config mcp_tool.command"),
        (node("notification", channel="email", url="smtp://localhost"), "notification.url"),
        (node("ticket_creator", system="jira", url="http://localhost"), "ticket_creator.url"),
        (node("remote", module="m", url="http://localhost"), "remote.url"),
        (node("remote", module="m", split="data/split.txt"), "remote.split"),
        (
            node("agent", prompt="x", tools=[{"type": "mcp_tool", "config": {"command": "true"}}]),
            "--allow-config mcp_tool.command",
        ),
        (
            node("agent", prompt="x", tools=[{"type": "pipeline", "config": {"file": "o.yaml"}}]),
            "--allow-path",
        ),
    ],
)
async def test_refused_on_saving_with_the_line_and_the_option(catalog, written, remedy):
    errors = [it for it in await catalog.check(text_of(written)) if it.severity == "error"]
    assert any(remedy in it.remedy and it.line > 2 for it in errors), errors
    with pytest.raises(PipelineError, match="saved through the API may not"):
        await catalog.save("p", text_of(written), None, "ann")


@pytest.mark.parametrize(
    "written",
    [
        node("set", x="{{ env[name] }}"),
        node("set", x="{{ secrets['HID' ~ 'DEN'] | default('') }}"),
        node("set", x="{{ env.get(name | upper, '') }}"),
        node("set", x="{{ name in env }}"),
        node("read_file", path="{{ file }}"),
        node("write_file", path="data/../{{ file }}", content="x"),
        node("sql_executor", url="sqlite:///{{ file }}", query="select 1"),
        node("pipeline", file="{{ file }}"),
        node("pipeline", definition="{{ plan }}", allow=["read_file"]),
        node("peek"),
        node("peek_input") | {"input": "{{ file }}"},
        node("peek", file="{{ file }}") | {"run_in": "process"},
    ],
)
async def test_refused_where_the_step_runs(catalog, written):
    context = {"name": "HIDDEN", "file": "notes.txt", "plan": [node("read_file", path="notes.txt")]}
    with pytest.raises(RunFailed, match="saved through the API may not"):
        await run(catalog, written, context=context)


@pytest.mark.parametrize("odd", ["\0", "\ud800", "~nobody-here/x", "x" * 5000, "/", "", ".."])
async def test_an_odd_path_raises_nothing(catalog, odd):
    nodes = [
        node("write_file", path=odd),
        node("peek", file=odd),
        node("pipeline", file=odd),
        node("sentiment_analysis", model=odd),
        node("sql_executor", url=f"sqlite:///{odd}", query="select 1"),
    ]
    for each in nodes:
        await catalog.check(text_of(each))
    assert "--import" in str(await catalog.check(text_of(node("logger"), imports=[f"{odd}.py"])))


async def test_a_model_s_arguments_are_held_to_it_too(catalog):
    tools = [{"type": "read_file", "parameters": {"path": "str"}}]
    replies = [ToolCall("read_file", {"path": "notes.txt"}), "done"]
    with ScriptedModel(replies) as model:
        await run(catalog, node("agent", prompt="x", model="m", base_url=model.url, tools=tools))
        assert "--allow-path" in model.requests[-1].messages[-1]["content"]


async def test_what_is_allowed_works(catalog, site):
    reading = node("read_file", path="data/in.txt") | {"next": "b"}
    writing = node("write_file", path="data/{{ env.OPEN }}.txt") | {"id": "b"}
    await run(catalog, reading, writing, imports=["steps.py"])
    assert (site.folder / "data/open.txt").read_text() == "public"


async def test_a_link_that_is_made_later_is_followed(catalog, site):
    await run(catalog, node("read_file", path="data/in.txt"))
    (site.folder / "data/link.txt").replace(site.folder / "data/in.txt")
    with pytest.raises(RunFailed, match=r"notes\.txt"):
        await (await catalog.orchestrator("p")).run()


async def test_no_other_import_is_run(catalog, site):
    site.write("other.py", "open('ran', 'w').close()")
    site.write("data/inner.yaml", text_of(node("logger"), imports=["../other.py"]))
    nesting = node("pipeline", file="data/inner.yaml"), node("loger") | {"id": "b"}
    for text in (
        *(text_of(node("logger"), imports=[entry]) for entry in ("other.py", "other")),
        text_of(*nesting[:1]),
    ):
        assert "--import" in str(await catalog.check(text))
    # With a faulty node, the rest is compiled once more, to find its mistakes too.
    assert await catalog.check(text_of(*nesting))
    assert not (site.folder / "ran").exists()


async def test_a_webhook_s_secret_is_a_variable_like_any(catalog):
    [found] = await catalog.check(
        text_of(node("logger"), webhook={"secret": "{{ secrets.HIDDEN }}"})
    )
    assert (found.line, found.remedy) == (3, "To allow it, serve with --allow-env HIDDEN")


@pytest.mark.parametrize(
    ("type", "path"),
    [("read_file", it) for it in ("app/.env", "runs.db", "runs.db-wal", "config/agentsandbox/key")]
    + [("write_file", f"app/{it}") for it in ("steps.py", "NEW.PY", "p.yaml", "p.json", "a/b.yml")],
)
async def test_some_files_are_never_allowed(site, type, path):
    catalog = await site.serve(paths=[".."])
    [found] = await catalog.check(text_of(node(type, path=f"../{path}")))
    assert "No option" in found.remedy


async def test_it_holds_in_any_process(catalog, site):
    pause = node("wait", signal="go") | {"id": "pause", "next": "a"}
    text = text_of(pause, node("peek", file="{{ file }}"), context={"file": "notes.txt"})
    await catalog.save("p", text, None, "ann")
    await (await (await catalog.orchestrator("p")).start(run_id="r", wait=False)).wait()
    await catalog.runs.signal("r", "go")
    await site.stop()

    async def command(*words):
        words = [sys.executable, "-m", "agentsandbox", *words, "--store", site.url]
        done = await asyncio.to_thread(subprocess.run, words, capture_output=True, text=True)
        return done.stdout + done.stderr

    for words in (["resume", "r"], ["retry", "r"], ["fork", "r", "--from", "a"]):
        assert "--allow-path" in await command(*words)
    assert "public" in await command("fork", "r", "--from", "a", "--set", "file=data/in.txt")


async def test_an_edit_may_reach_what_the_folder_s_files_do(site, monkeypatch):
    monkeypatch.setenv("DB", "sqlite:///own.db")
    site.write("steps.py", STEPS)
    site.write("settings.yaml", "a: 1")
    nodes = [
        node("peek", file="settings.yaml"),
        node("write_file", path="out/{{ 1 }}.txt", content="x") | {"id": "b"},
        node("sql_executor", url="{{ secrets.DB }}", query="create table t (a)") | {"id": "c"},
        node("mcp_tool", command="true", args=["a"], tool="t") | {"id": "d", "when": False},
        node("read_file", path="settings.yaml") | {"id": "e"},
    ]
    site.write("own.yaml", text_of(*nodes, imports=["steps.py"]))
    catalog = await site.serve()
    assert (await run(catalog, *nodes, imports=["steps.py"]))["seen"] == "a: 1"
    for more in (
        node("mcp_tool", command="true", args=["b"], tool="t"),
        node("mcp_tool", command="true", tool="t"),
        node("write_file", path="settings.yaml"),
    ):
        assert "may not" in str(await catalog.check(text_of(more)))


async def test_it_cannot_steer_a_trusted_pipeline_that_it_nests(site):
    site.write("notes.txt", "private")
    site.write("own.yaml", text_of(node("read_file", path="{{ file }}"), context={"file": "x"}))
    with pytest.raises(RunFailed, match="--allow-path"):
        await run(
            await site.serve(), node("pipeline", name="own") | {"input": {"file": "notes.txt"}}
        )


@pytest.mark.parametrize("example", sorted(it.name for it in EXAMPLES.iterdir() if it.is_dir()))
async def test_each_example_can_be_edited_with_no_option(site, example):
    shutil.copytree(EXAMPLES / example, site.folder, dirs_exist_ok=True)
    catalog = await site.serve()
    assert not catalog.problems and await catalog.list()
    for each in await catalog.list():
        await catalog.save(each.name, f"{each.text}# edited\n", 1, "ann")
    if example == "triage":
        await catalog.save("triage", f"{each.text}  - {{id: more, type: logger}}\n", 2, "ann")
        await (await catalog.orchestrator("triage")).run({"text": "Terrible, awful, I hate it!"})
        assert "Terrible" in (site.folder / "tickets.csv").read_text()


async def test_a_worker_holds_a_step_to_it_with_code_that_only_it_has(
    site, redis_server, monkeypatch
):
    site.write("notes.txt", "private")
    site.write("data/in.txt", "public")
    with Fleet(broker_url("redis", redis_server, 0.1)) as fleet:
        (folder := fleet.new_folder()).joinpath("steps.py").write_text(dedent(STEPS))
        command = [*COMMAND, "worker", "--broker", fleet.url, "--import", "steps.py"]
        fleet.spawn(command, folder, HIDDEN="hidden-value").ready()
        monkeypatch.setenv("AGENTSANDBOX_BROKER", fleet.url)
        catalog = await site.serve(paths=["data"])

        async def peek(file):
            try:
                written = node("peek", file=file) | {"run_in": "worker"}
                return (await run(catalog, written, context={"name": "HIDDEN"}))["seen"]
            finally:
                await catalog.delete("p")

        assert await peek(str(site.folder / "data/in.txt")) == "public"
        with pytest.raises(RunFailed, match="--allow-path"):
            await peek(str(site.folder / "notes.txt"))
        with pytest.raises(RunFailed, match="--allow-env HIDDEN"):
            await peek("{{ env[name] }}")
