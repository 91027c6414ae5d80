"""Editing pipelines."""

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
