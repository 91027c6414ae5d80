"""Editing pipelines."""

import asyncio
import sys

from tests.api.serving import serving

TEXT = "# mine\ninputs: {n: {type: int, default: 2}}\nmodules:\n  - {id: a, type: logger}\n"


async def test_a_pipeline_is_checked_saved_compared_and_rolled_back(api):
    broken = TEXT.replace("logger", "loger")
    [finding] = (await api.post("check", json={"text": broken, "name": "mine"})).json()
    assert (finding["line"], finding["node"], finding["severity"]) == (4, "a", "error")
    assert (await api.put("pipelines/mine", json={"text": broken})).json()["problems"][0][
        "line"
    ] == 4

    assert (await api.put("pipelines/mine", json={"text": TEXT})).json()["revision"] == 1
    edit = {"text": TEXT.replace("2", "3"), "based_on": 1}
    assert (await api.put("pipelines/mine", json=edit)).json()["author"] == "admin"
    assert (await api.put("pipelines/mine", json=edit | {"text": TEXT})).status_code == 409
    assert "+inputs" in (await api.ok("pipelines/mine/diff", a=1, b=2))["diff"]
    assert (await api.ok("pipelines/mine/inputs"))["fields"][0]["default"] == 3

    for route in ("runs?based_on=1", "batches?based_on=1"):
        assert (await api.post(f"pipelines/mine/{route}", json={})).status_code == 409
    assert (await api.post("pipelines/mine/runs?based_on=2", json={})).status_code == 201
    stale = {"revision": 1, "based_on": 1}
    assert (await api.post("pipelines/mine/rollback", json=stale)).status_code == 409
    await api.post("pipelines/mine/rollback", json={"revision": 1})
    assert (await api.ok("pipelines/mine"))["text"] == TEXT
    assert [it["restores"] for it in await api.ok("pipelines/mine/revisions")] == [1, None, None]
    assert (await api.delete("pipelines/mine")).status_code == 204
    assert (await api.get("pipelines/mine")).status_code == 404


async def test_the_list_has_schedules_and_problems(api, folder):
    await api.put("pipelines/nightly", json={"text": f'schedule: "0 3 1 1 *"\n{TEXT}'})
    (folder / "broken.yaml").write_text("modules: [{id: a, type: loger}]")
    await api.server.parts.catalog.reload()
    listed = await api.ok("pipelines")
    by_name = {it["name"]: it for it in listed["items"]}
    assert by_name["nightly"]["schedule"]["cron"] == "0 3 1 1 *" and by_name["hooked"]["webhook"]
    assert ["loger" in it["cause"] for it in listed["problems"]] == [True]


async def test_modules_come_with_their_schemas(api):
    modules = {it["name"]: it for it in await api.ok("modules")}
    assert modules["api_score"]["schema"]["properties"]["text"] == {"type": "string"}
    assert "modules" in (await api.ok("schema"))["properties"]


async def test_workers_and_queues_are_listed(folder, store, redis_server):
    broker = redis_server.new_store_url()
    text = "imports: [steps.py]\nmodules: [{id: a, type: api_score, run_in: worker}]"
    (folder / "far.yaml").write_text(text)
    async with serving(folder, store, broker=broker) as api:
        run_id = (await api.run("far", wait=0, text="four"))["run_id"]
        while not (fleet := await api.ok("workers"))["queues"]:
            await asyncio.sleep(0.05)
        assert fleet == {"broker": True, "workers": [], "queues": {"api_score": 1}}
        words = ["-m", "agentsandbox", "worker", "--broker", broker, "--import", "steps.py"]
        worker = await asyncio.create_subprocess_exec(sys.executable, *words, cwd=folder)
        try:
            assert (await api.ok(f"runs/{run_id}/result", wait=30))["context"]["score"] == 4
            [listed] = (await api.ok("workers"))["workers"]
            assert listed["pid"] == worker.pid and "api_score" in listed["types"]
        finally:
            worker.kill()
            await worker.wait()


async def test_a_secret_that_is_typed_into_a_text_is_shown_only_to_admins(api):
    hidden = "Zk3jD8slQ0pWm2xY7vB4nC6tR1uE9aHf"
    text = f"""# ghp_{hidden}1234, sk-ant-api03-{hidden} and postgresql://ann:{hidden}@db/x
context:
  headers: {{Authorization: Bearer {hidden}}}
  pem: |
    -----BEGIN PRIVATE KEY-----
    MII{hidden}
    -----END PRIVATE KEY-----
modules: [{{id: visible, type: logger}}]
"""
    assert (await api.put("pipelines/typed", json={"text": text})).json()["text"] == text
    await api.put(
        "pipelines/typed", json={"text": "modules: [{id: a, type: logger}]", "based_on": 1}
    )
    token = (await api.post("tokens", json={"name": "vi", "role": "view"})).json()["token"]
    for path in ("pipelines/typed?revision=1", "pipelines/typed/diff?a=1&b=2"):
        seen = (await api.get(path, headers={"Authorization": f"Bearer {token}"})).text
        assert "id: visible" in seen and hidden[-8:] not in seen
    assert (await api.ok("pipelines/typed", revision=1))["text"] == text
