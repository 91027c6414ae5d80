import asyncio
import gc
import sys
import weakref

import pytest

from agentsandbox import ModuleRegistry, RunFailed
from agentsandbox.cli.drawing.report import report_lines
from agentsandbox.runtime.reloading import reloading

STEPS = """
    from dataclasses import dataclass
    from agentsandbox import module
    import wording

    @dataclass
    class Note:
        text: str

    @module
    def begin():
        return {"note": Note(wording.word)}

    @module
    def end(note: Note):
        from kit.late import suffix
        return {"said": f"{note.text} {wording.word} {suffix}"}
"""
PIPELINE = """
    imports: [steps.py]
    inputs: {pause: {type: bool, default: false}}
    modules:
      - {id: begin, type: begin, next: pause, run_in: RUN_IN}
      - {id: pause, type: wait, config: {signal: go}, when: pause, next: end}
      - {id: end, type: end, run_in: RUN_IN}
"""


def write_code(site, version):
    site.write("wording.py", f"word = 'w{version}'")
    site.write("kit/late.py", f"suffix = 's{version}'")


def write_all(site, run_in="thread"):
    write_code(site, 1)
    site.write("steps.py", STEPS)
    site.write("p.yaml", PIPELINE.replace("RUN_IN", run_in))


async def said(catalog):
    return (await (await catalog.orchestrator("p")).run())["said"]


async def begin(catalog):
    orchestrator = await catalog.orchestrator("p")
    await (await orchestrator.start({"pause": True}, run_id="r", wait=False)).wait()


async def finish(catalog):
    await catalog.runs.signal("r", "go")
    return (await (await catalog.runs.resume("r")).wait()).unwrap()["said"]


async def sweep(catalog):
    for _ in range(3):
        await catalog.refresh()
        gc.collect()


@pytest.mark.parametrize("run_in", ["thread", "process"])
async def test_a_run_finishes_on_its_own_code_which_is_then_released(site, run_in):
    write_all(site, run_in)
    catalog = await site.serve()
    # Not "steps" if another project's file has that name already.
    steps = ModuleRegistry.resolve("begin").origin
    old = [weakref.ref(it) for it in (sys.modules["wording"], sys.modules[steps].Note)]
    await begin(catalog)
    write_code(site, 2)
    await catalog.reload()
    assert await said(catalog) == "w2 w2 s2"
    await sweep(catalog)
    assert await finish(catalog) == "w1 w1 s1"
    assert not (await catalog.runs.show("r")).code_changed
    assert await said(catalog) == "w2 w2 s2"
    await sweep(catalog)
    assert [it() for it in old] == [None, None]


@pytest.mark.parametrize("version", [1, 2])
async def test_after_a_restart_a_run_takes_today_s_code_and_says_so(site, version):
    write_all(site)
    await begin(await site.serve())
    await site.stop()
    write_code(site, version)
    catalog = await site.serve()
    assert await finish(catalog) == f"w1 w{version} s{version}"
    shown = "\n".join(report_lines(await catalog.runs.show("r"), False))
    assert "p, revision 1:" in shown
    assert ("code has changed" in shown) is (version == 2)


async def test_without_a_reload_an_edit_changes_nothing(site):
    write_all(site)
    catalog = await site.serve()
    write_code(site, 2)
    site.write("steps.py", "broken(")
    await catalog.save("p", (await catalog.get("p")).text + "# edited", 1, "ann")
    assert await said(catalog) == "w1 w1 s1"


async def test_a_retry_takes_the_mended_code(site):
    write_all(site)
    site.write("kit/late.py", "raise ValueError")
    site.write("p.yaml", PIPELINE.replace("run_in: RUN_IN", "retry: 0"))
    catalog = await site.serve()
    with pytest.raises(RunFailed):
        await (await catalog.orchestrator("p")).run(run_id="r")
    write_code(site, 2)
    await catalog.reload()
    assert (await (await catalog.runs.retry("r")).wait()).unwrap()["said"] == "w1 w2 s2"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("steps.py", STEPS + "\n    module('extra')(len)\n    raise SystemExit('half')"),
        ("steps.py", STEPS[:90]),
        ("steps.py", ""),
        ("wording.py", "import not_installed"),
        ("kit/late.py", "suffix = ("),
        ("p.yaml", ""),
        ("p.yaml", "modules: [{id: a, type: nothing}]"),
    ],
)
async def test_a_broken_edit_is_reported_and_the_last_good_keeps_serving(site, caplog, name, text):
    write_all(site)
    catalog = await site.serve()
    site.write(name, text)
    await catalog.reload()
    assert catalog.problems[0].cause in caplog.text
    assert await said(catalog) == "w1 w1 s1"
    assert "extra" not in ModuleRegistry.names()
    write_all(site)
    write_code(site, 2)
    await catalog.reload()
    assert (catalog.problems, await said(catalog)) == ([], "w2 w2 s2")
    assert len(await catalog.revisions("p")) == 1


async def test_a_broken_file_holds_up_no_other_and_an_unchanged_one_is_not_run_again(site):
    write_all(site)
    for name in ("b", "c"):
        site.write(f"{name}_steps.py", "")
        site.write(
            f"{name}.yaml", f"imports: [{name}_steps.py]\nmodules: [{{id: a, type: logger}}]"
        )
    catalog = await site.serve()
    unchanged = sys.modules["c_steps"]
    site.write("b_steps.py", "1 / 0")
    write_code(site, 2)
    await catalog.reload()
    [problem] = catalog.problems
    assert problem.file.endswith("b_steps.py") and "ZeroDivisionError" in problem.cause
    assert await said(catalog) == "w2 w2 s2"
    assert sys.modules["c_steps"] is unchanged


async def test_a_file_that_is_renamed_with_its_import_is_no_problem(site):
    write_all(site)
    catalog = await site.serve()
    (site.folder / "steps.py").rename(site.folder / "renamed.py")
    site.write("p.yaml", (await catalog.get("p")).text.replace("steps.py", "renamed.py"))
    await catalog.reload()
    write_code(site, 2)
    await catalog.reload()
    assert (catalog.problems, await said(catalog)) == ([], "w2 w2 s2")


async def test_saves_are_noticed(site):
    write_all(site)
    catalog = await site.serve(reload=True)
    write_code(site, 2)
    while await said(catalog) != "w2 w2 s2":
        await asyncio.sleep(0.05)
    site.write("p.yaml", "")
    site.write("draft", "name: q\nmodules: [{id: a, type: logger}]").replace(site.folder / "p.yaml")
    while [it.name for it in await catalog.list()] != ["q"]:
        await asyncio.sleep(0.05)


async def test_a_worker_can_follow_its_imports(site):
    write_all(site)
    replaced = asyncio.Queue()
    async with reloading(["steps.py"], site.folder, lambda: replaced.put(None)):
        old = ModuleRegistry.resolve("begin")
        site.write("wording.py", "word = 'w2'")
        await replaced.get()
        assert ModuleRegistry.resolve("begin").target()["note"].text == "w2"
        assert old.target()["note"].text == "w1"
