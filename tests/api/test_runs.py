"""Starting, reading and moving runs."""

import asyncio
import io
import json
import subprocess
import sys
from collections import OrderedDict

import openpyxl

from agentsandbox import Orchestrator, Runs
from agentsandbox.server.reading import profiles, reader
from tests.api.serving import bearer, serving

ROWS = "id,text\n1,ok\n2,bad\n3,a long one\n4,=1\n"


async def test_a_run_is_started_asked_about_and_answered(folder, store_url):
    async with serving(folder, store_url) as api:
        started = await api.run("triage", text="a long one")
        run = f"runs/{started['run_id']}"
        assert started["status"] == "waiting"
        [question] = (await api.ok("questions"))["items"]
        assert [(it["name"], it["type"]) for it in question["form"]] == [("urgent", "bool")]
        seen = await api.ok(f"{run}/step", path=question["step"])
        assert seen["context"]["score"] == 10

        ana = (await api.post("tokens", json={"name": "ana", "role": "review"})).json()["token"]
        answer = {"url": f"questions/{question['id']}/answer?wait=30", "headers": bearer(ana)}
        assert (await api.post(**answer, json={"values": {"urgent": 7}})).status_code == 422
        done = (await api.post(**answer, json={"values": {"urgent": True}})).json()
        assert (done["status"], done["context"]["urgent"]) == ("succeeded", True)
        assert (await api.post(**answer, json={"values": {"urgent": True}})).status_code == 409
        assert (await api.ok(f"{run}/step", path="review"))["step"]["waits"][0]["by"] == "ana"
        assert (await api.ok(run))["revision"] == 1
        for odd in ("runs/a%00", "runs?search=%00", "runs?name=%ed%a0%80", "questions/%00"):
            assert (await api.get(odd)).status_code < 500


async def test_the_answers_are_those_of_the_command_line(api, store):
    result = await api.run("triage", text="ok")
    run_id = result["run_id"]

    async def printed(*words):
        command = [sys.executable, "-m", "agentsandbox", *words, "--store", store, "--json"]
        return json.loads(await asyncio.to_thread(subprocess.check_output, command))

    assert result == await printed("resume", run_id) == await api.ok(f"runs/{run_id}/result")
    assert await api.ok(f"runs/{run_id}/report") == await printed("show", run_id)
    assert await api.ok(f"runs/{run_id}/profile") == await printed("profile", run_id)
    assert (await api.ok("runs"))["items"] == await printed("runs")


async def test_an_idempotency_key_starts_one_run(api):
    async def start(text):
        path, body = "pipelines/triage/runs?wait=30", {"input": {"text": text}}
        return await api.post(path, json=body, headers={"Idempotency-Key": "k"})

    answers = await asyncio.gather(*(start("ok") for _ in range(5)))
    assert sorted(each.status_code for each in answers) == [200, 200, 200, 200, 201]
    assert all(each.json() == answers[0].json() for each in answers)
    assert (await start("no")).status_code == 409
    edited = "inputs: {text: str}\nmodules: [{id: a, type: logger}]"
    assert (await api.put("pipelines/triage", json={"text": edited, "based_on": 1})).is_success
    assert (await start("ok")).json() == answers[0].json()
    assert len((await api.ok("runs"))["items"]) == 1


async def test_runs_are_paged_and_filtered(api):
    ids = [(await api.run("triage", text=text))["run_id"] for text in ("a", "bad", "c")]
    first = await api.ok("runs", limit=2)
    rest = await api.ok("runs", limit=2, before=first["next"])
    assert [it["run_id"] for it in first["items"] + rest["items"]] == ids[::-1]
    assert rest["next"] is None
    for query in ({"status": "failed"}, {"search": ids[1][-10:]}):
        assert [it["run_id"] for it in (await api.ok("runs", **query))["items"]] == [ids[1]]
    overview = await api.ok("overview")
    assert overview["all"]["statuses"] == {"succeeded": 2, "failed": 1}
    assert overview["pipelines"]["triage"]["success_rate"] == 2 / 3
    assert {it["node"]: it["steps"] for it in overview["slow_nodes"]}["score"] == 3
    assert 'pipeline="triage"' in (await api.get(f"{api.root}/metrics")).text


async def test_a_graph_has_its_passes_items_and_edges_taken(api):
    run = f"runs/{(await api.run('looping'))['run_id']}"
    graph = await api.ok(f"{run}/graph")
    drawn = await api.ok("pipelines/looping/graph")
    assert drawn["edges"] == graph["edges"] and drawn["nodes"][0]["line"] == 5
    [loop] = graph["loops"]
    places = {it["id"]: (it["parent"], it["loop"]) for it in graph["nodes"]}
    assert places["add"] == (None, loop["id"]) and places["each/b"] == ("each", None)
    [back] = [it for it in graph["edges"] if it["back"]]
    assert (back["target"], back["conditions"]) == ("add", ["n < 3"])
    assert (graph["states"]["add"]["passes"], graph["states"]["each"]["items"]) == (3, 2)
    assert {(it["source"], it["target"]): it["times"] for it in graph["taken"]} == {
        ("add", "again"): 3,
        ("again", "add"): 2,
        ("again", "each"): 1,
        ("each/a", "each/b"): 2,
    }
    report = await api.ok(f"{run}/report")
    assert (await api.ok(run))["nodes"] == report["nodes"]
    listed = await api.ok(f"{run}/steps")
    assert [it["path"] for it in listed["items"]] == [it["path"] for it in report["steps"]]
    page = await api.ok(f"{run}/steps", node="add", offset=1, limit=1)
    assert (page["total"], page["items"][0]["path"]) == (3, "add#2")
    changes = (await api.ok(f"{run}/step", path="add#2"))["changes"]
    assert changes == [{"key": "n", "how": "changed", "before": 1, "after": 2}]


async def test_a_row_is_shown_with_what_a_fork_has_set_in_another(api):
    shout = {"id": "shout", "type": "set", "config": {"text": "{{ text }}!"}}
    async with Orchestrator({"modules": [shout]}, store=api.server.parts.store) as pipeline:
        rows, other = [{"n": 1}, {"n": 2}], "z" * 300
        await pipeline.run_each(rows, input={"text": "x" * 300}, run_id="r", limit=1)
        forked = await pipeline.runs.fork("r", "rows[0]/shout", {"text": other}, new_run_id="f")
        await forked.result()
    seen = await api.ok("runs/f/step", path="rows[1]/shout")
    assert seen["step"]["output"] == {"text": f"{other}!"}


async def test_retry_fork_signal_and_cancel(api, folder):
    run = f"runs/{(await api.run('triage', text='bad'))['run_id']}"
    states = (await api.ok(f"{run}/graph"))["states"]
    assert (states["score"]["status"], states["done"]["status"]) == ("failed", "skipped")
    (folder / "mended").touch()
    assert (await api.post(f"{run}/retry?wait=30")).json()["status"] == "succeeded"
    assert (await api.ok(run))["nodes"]["score"] == {"succeeded": 1}

    body = {"step": "route", "values": {"score": 9}}
    fork = (await api.post(f"{run}/fork?wait=30", json=body)).json()
    assert fork["status"] == "waiting"
    assert (await api.post(f"runs/{fork['run_id']}/cancel")).json()["status"] == "cancelled"

    run, body = (
        f"runs/{(await api.run('signalled'))['run_id']}",
        {"name": "paid", "values": {"a": 1}},
    )
    assert (await api.ok(run))["signals"] == ["paid"]
    result = (await api.post(f"{run}/signals?wait=30", json=body)).json()
    assert result["context"] == {"paid_output": {"a": 1}}


async def test_an_upload_names_its_encoding_and_comes_back_fit_for_excel(api):
    rows = "报表\r\nID;Text\r\n=甲;ok 好\r\n".encode("gbk")
    refused = await api.post("pipelines/triage/batches", content=rows)
    assert "encoding" in refused.json()["remedy"]
    started = await api.post("pipelines/triage/batches?encoding=gbk&wait=30", content=rows)
    file = f"runs/{started.json()['run_id']}/rows/file"
    text = (await api.get(file)).content.decode()
    assert text.startswith("\ufeffID,text,") and "'=甲,ok 好," in text
    book = openpyxl.load_workbook(io.BytesIO((await api.get(f"{file}?format=xlsx")).content))
    assert (book.active["A2"].value, book.active["A2"].data_type) == ("=甲", "s")


async def test_a_batch_is_uploaded_paged_answered_and_downloaded(api):
    started = await api.post("pipelines/triage/batches?key=id&wait=30", content=ROWS)
    run = f"runs/{started.json()['run_id']}"
    assert (await api.ok(run))["batch"]["rows"] == started.json()["rows"]
    page = await api.ok(f"{run}/rows", status=["failed", "waiting"], offset=1)
    assert (page["total"], [it["row"] for it in page["items"]]) == (2, [3])
    assert page["items"][0]["cells"]["score"] == 10

    [question] = (await api.ok("questions", name="triage"))["items"]
    answers = {question["id"]: {"urgent": True}, "q-gone": {}}
    sent = (await api.post("answers", json={"answers": answers})).json()
    assert sent == {"answered": [question["id"]], "skipped": ["q-gone"]}
    assert (await api.ok(f"{run}/result", wait=30))["rows"]["succeeded"] == 3

    async def file(**query):
        return (await api.get(f"{run}/rows/file", params=query)).content

    assert b"4,'=1,succeeded" in await file()
    assert json.loads(await file(format="jsonl", status="failed"))["id"] == "2"
    assert openpyxl.load_workbook(io.BytesIO(await file(format="xlsx"))).active.max_row == 5

    refused = await api.post("pipelines/triage/batches?key=id", content=f"{ROWS}4,again\n")
    assert [(it["file"], it["line"]) for it in refused.json()["problems"]] == [("rows.csv", 6)]


async def test_a_batch_that_has_just_stopped_is_not_replayed_until_it_is_moved(
    api, folder, store, monkeypatch
):
    async def told():
        outcome = await api.ok("runs/b/outcome")
        return outcome | {"now": 0}, (await api.get("runs/b/rows/file")).content

    with monkeypatch.context() as patch:
        patch.setattr("agentsandbox.server.reading.reader.View", None)
        await api.post("pipelines/triage/batches?run_id=b&wait=30", content=ROWS)
        before = await told()
    with monkeypatch.context() as patch:
        patch.setattr("agentsandbox.server.reading.lately.Stopped.read", None)
        async with Runs(store) as elsewhere:
            await (await elsewhere.resume("b", wait=False)).wait()
            assert await told() == before
            (folder / "mended").touch()
            await (await elsewhere.retry("b", wait=False)).wait()
        outcome, rows = await told()
    assert (outcome["status"], outcome["errors"]) == (before[0]["status"], [])
    assert b"failed" in before[1] and b"failed" not in rows


async def test_a_step_of_a_row_is_as_a_replay_of_all_rows_gives_it(api, folder, monkeypatch):
    text = """
inputs: {text: str}
reducers: {seen: append}
modules:
  - {id: note, type: set, config: {seen: ["{{ text }}"]}, next: inner}
  - {id: inner, type: pipeline, config: {name: triage}}
"""
    assert (await api.put("pipelines/outer", json={"text": text})).is_success
    rows = "text\n" + "ok\n" * 100 + "bad\na long one\n" * 2
    run_id = (await api.post("pipelines/outer/batches?wait=30", content=rows)).json()["run_id"]

    async def compare():
        for row in (1, 101, 104):
            for step in (await api.ok(f"runs/{run_id}/steps", row=row))["items"]:
                alone = await api.ok(f"runs/{run_id}/step", path=step["path"])
                whole = await api.ok(f"runs/{run_id}/report", step=step["path"])
                assert [alone["step"]] == whole["steps"]
                assert (alone["context"], alone["changes"]) == (whole["context"], whole["changes"])
                with monkeypatch.context() as patch:
                    patch.setattr(reader, "_SLICE_SECONDS", 0)
                    patch.setattr(api.server.parts.reader, "_kept", OrderedDict())
                    assert await api.ok(f"runs/{run_id}/step", path=step["path"]) == alone

    await compare()
    (folder / "mended").touch()
    assert (await api.post(f"runs/{run_id}/retry?wait=30")).json()["rows"]["failed"] == 0
    await compare()
    await api.post(f"runs/{run_id}/cancel")
    await compare()
    assert "inner/review" in (await api.ok(f"runs/{run_id}/graph"))["states"]


async def test_a_partial_answer_says_how_far_it_is(api, monkeypatch):
    rows = "text\n" + "ok\n" * 500
    run_id = (await api.post("pipelines/triage/batches?wait=60", content=rows)).json()["run_id"]
    monkeypatch.setattr(reader, "_SLICE_SECONDS", 0.001)
    reading = api.server.parts.reader
    assert await reading.look(await reading.info(run_id), lambda view: view.progress, 0) < 1
    whole = await api.ok(f"runs/{run_id}/rows", status="succeeded")
    assert (whole["total"], whole["progress"]) == (500, 1)


async def test_one_long_record_is_read_in_slices(api, monkeypatch):
    inline = {"modules": [{"id": "each", "type": "set", "for_each": list(range(3000))}]}
    async with Orchestrator(inline, store=api.server.parts.store) as pipeline:
        await pipeline.run(run_id="inline")
    monkeypatch.setattr(reader, "_SLICE_SECONDS", 0.0001)
    reading = api.server.parts.reader
    info = await reading.info("inline")
    seen = [await reading.look(info, lambda it: (len(it.ended), it.progress), 0) for _ in range(3)]
    assert 0 < seen[-1][0] < 3000
    assert seen[-1][1] < 1
    whole = await api.ok("runs/inline/steps", inside="each")
    assert (whole["total"], whole["progress"]) == (3000, 1)


async def test_odd_values_and_secrets_leave_masked(api):
    result = await api.run("odd", given=float("1e308"))
    assert result["context"].items() >= {"nan": None, "raw": "/w==", "leak": "is ***"}.items()
    for route in ("", "/report", "/steps", "/step?path=odd", "/graph", "/profile", "/events"):
        response = await api.get(f"runs/{result['run_id']}{route}")
        assert response.status_code == 200 and "hunter2" not in response.text
    odd = b'{"input": {"a": NaN, "\\ud800": "\\ud800\\u0000"}}'
    for name, status in (("odd", 201), ("triage", 422)):
        headers = {"Content-Type": "application/json"}
        response = await api.post(f"pipelines/{name}/runs?wait=30", content=odd, headers=headers)
        assert response.status_code == status


async def test_personal_data_is_masked_but_never_the_shape_or_an_admins_text(api, monkeypatch):
    run = f"runs/{(await api.run('triage', text='ok'))['run_id']}"
    monkeypatch.setenv("AGENTSANDBOX_REDACT_KEYS", "score,name")
    monkeypatch.setenv("AGENTSANDBOX_REDACT_PATTERNS", "Urgent")
    state, graph = await api.ok(run), await api.ok(f"{run}/graph")
    assert (state["context"]["score"], state["nodes"]["score"]) == ("***", {"succeeded": 1})
    assert (graph["nodes"][0]["name"], graph["states"]["score"]["status"]) == ("score", "succeeded")
    viewer = (await api.post("tokens", json={"name": "v", "role": "view"})).json()["token"]
    assert "Urgent" not in (await api.get("pipelines/triage", headers=bearer(viewer))).text
    assert "Urgent" in (await api.ok("pipelines/triage"))["text"]


async def test_a_large_profile_is_the_same_from_a_process_of_its_own(api, monkeypatch):
    paths = [f"runs/{(await api.run('looping'))['run_id']}/profile", "pipelines/looping/profile"]
    here = [await api.ok(path) for path in paths]
    monkeypatch.setattr(profiles, "SMALL", 0)
    monkeypatch.setattr(profiles, "_made", None)
    assert [await api.ok(path) for path in paths] == here


async def test_bad_bodies_and_places_are_refused_cleanly(api):
    as_json = {"Content-Type": "application/json"}
    for depth in (300, 900, 100_000):
        deep = '{"input": {"a": ' + "[" * depth + "]" * depth + "}}"
        response = await api.post("pipelines/odd/runs?wait=30", content=deep, headers=as_json)
        assert response.status_code < 500
    for format in ("csv", "json", "jsonl", "xlsx"):
        for content in (b"", b"PK\3\4\xff\0", b"[" * 100_000):
            response = await api.post(f"pipelines/triage/batches?format={format}", content=content)
            assert response.status_code in (201, 422) and "agentsandbox-" not in response.text
    odd = '[{"a\\u0000": "\\ud800\\u0000"}]'
    run_id = (await api.post("pipelines/odd/batches?format=json&wait=30", content=odd)).json()[
        "run_id"
    ]
    for format in ("csv", "json", "jsonl", "xlsx"):
        response = await api.get(f"runs/{run_id}/rows/file?format={format}")
        assert response.status_code == 200 and b"hunter2" not in response.content
    for path in ("events", f"runs/{run_id}/events"):
        async with api.events(path, "9" * 5000) as events:
            assert (await anext(events))["kind"] == "reset"


async def test_a_store_in_memory_keeps_finished_and_cancelled_runs(folder):
    async with serving(folder, "memory://") as api:
        done, waiting = await api.run("looping", n=0), await api.run("signalled")
        assert (await api.post(f"runs/{waiting['run_id']}/cancel")).status_code == 200
        found = [(await api.ok(f"runs/{it['run_id']}"))["status"] for it in (done, waiting)]
        assert found == ["succeeded", "cancelled"]


async def test_a_run_says_when_it_has_gone_on_with_other_code(folder, store):
    async with serving(folder, store) as api:
        run_id = (await api.run("triage", text="bad"))["run_id"]
        assert (await api.ok(f"runs/{run_id}"))["code_changed"] is False
        (steps := folder / "steps.py").write_text(steps.read_text().replace('"bad"', '"worse"'))
        await api.server.parts.catalog.reload()
        await api.post(f"runs/{run_id}/retry", params={"wait": 30})
        assert (await api.ok(f"runs/{run_id}"))["code_changed"] is True
