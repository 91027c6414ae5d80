"""Tokens, roles, limits, and what is open."""

import asyncio
import re
from datetime import UTC, datetime

import httpx2
from standardwebhooks import Webhook
from starlette.applications import Starlette
from starlette.routing import Mount

from agentsandbox import StoreError
from agentsandbox.server import Limits, Server, pages
from agentsandbox.server.catalog import Catalog
from agentsandbox.server.tokens import ROLES
from tests.api.serving import KEY, TOKEN, Client, bearer, serving

WRITES = {
    "review": {"answer_question", "answer_questions", "look_up_answers"},
    "run": {"start_run", "start_batch", "send_signal", "compare_text"}
    | {f"{verb}_run" for verb in ("cancel", "resume", "retry", "fork")},
}


def least_role(method, operation):
    """Worked out apart from what the routes declare."""
    if method == "get":
        return "admin" if operation == "list_tokens" else "view"
    return next((role for role, names in WRITES.items() if operation in names), "admin")


async def token_for(api, role):
    made = await api.post("tokens", json={"name": f"{role} person", "role": role})
    return made.json()["token"]


async def test_every_route_needs_a_token_with_its_role(api):
    tokens = {role: await token_for(api, role) for role in ROLES}
    paths = (await api.ok("openapi.json"))["paths"]
    routes = [(path, *each) for path, methods in paths.items() for each in methods.items()]
    assert len(routes) > 40
    async with httpx2.AsyncClient(base_url=api.root, trust_env=False) as stranger:

        async def status(method, path, headers):
            # A broken body shows that the token is looked at first.
            request = {"headers": headers | {"Content-Type": "application/json"}, "content": "{"}
            async with stranger.stream(method, re.sub("{.*?}", "x", path), **request) as response:
                return response.status_code

        for path, method, operation in routes:
            if path in ("/healthz", "/api/webhooks/{name}"):
                continue
            for wrong in ({}, bearer("wrong"), bearer(tokens["admin"][:-1] + "x")):
                assert await status(method, path, wrong) == 401, (method, path)
            needed = ROLES.index(least_role(method, operation["operationId"]))
            for rank, role in enumerate(ROLES):
                got = await status(method, path, bearer(tokens[role]))
                assert got == 403 if rank < needed else got not in (401, 403), (method, path, role)
        assert (await stranger.get("/healthz")).json() == {"status": "ok"}


async def test_a_token_is_kept_as_a_hash_and_can_be_revoked(api):
    token = await token_for(api, "view")
    assert (await api.get("me", headers=bearer(token))).json()["name"] == "view person"
    [entry] = await api.server.parts.store.entries("tokens/")
    assert token[-48:].encode() not in entry.data
    assert (
        await api.post("tokens", json={"name": "view person", "role": "run"})
    ).status_code == 422
    assert (await api.delete("tokens/view person")).status_code == 204
    assert (await api.get("me", headers=bearer(token))).status_code == 401
    assert await api.ok("tokens") == []


async def test_only_an_admin_changes_a_budget(api):
    run, token = await api.run("triage", text="bad"), await token_for(api, "run")
    body = {"budget": {"tokens": None}}
    refused = await api.post(f"runs/{run['run_id']}/retry", json=body, headers=bearer(token))
    assert refused.status_code == 403


async def test_a_request_names_no_path_and_overrides_no_context(api):
    run_id = (await api.run("triage", text="ok"))["run_id"]
    for path, body in [
        ("pipelines/triage/runs", {"input": {"text": "a", "threshold": 0}}),
        ("pipelines/triage/runs", {"input": {"text": "a"}, "out": "rows.csv"}),
        (f"runs/{run_id}/fork", {"step": "route", "values": {"threshold": 0}}),
        (f"runs/{run_id}/retry", {"pipeline": "odd.yaml"}),
        (f"runs/{run_id}/resume", {"out": "rows.csv"}),
        ('pipelines/triage/batches?input={"threshold":0}', [{"text": "a"}]),
    ]:
        fault = (await api.post(path, json=body)).json()
        assert fault["error"] == "invalid" and fault["remedy"], path
        assert re.search("threshold|out|pipeline", fault["cause"])
    assert len((await api.ok("runs"))["items"]) == 1


async def test_limits_are_stated(folder, store):
    async def chunks():
        yield b'{"input": {"text": "' + b"a" * 200
        yield b'"}}'

    limits = Limits(body=100, upload=150, runs=1, streams=1)
    async with serving(folder, store, limits=limits) as api:
        for path, content, limit in [
            ("pipelines/triage/runs", b" " * 101, 100),
            ("pipelines/triage/runs", chunks(), 100),
            ("webhooks/hooked", chunks(), 100),
            ("pipelines/triage/batches", chunks(), 150),
        ]:
            refused = await api.post(path, content=content)
            assert refused.status_code == 413 and f"{limit} bytes" in refused.json()["cause"]
        await api.run("gated", wait=0)
        busy = await api.post("pipelines/gated/runs", json={})
        assert (busy.status_code, busy.headers["retry-after"]) == (429, "1")
        async with api.events("events"):
            assert (await api.get("events")).json()["error"] == "too_busy"


async def test_a_webhook_relies_on_its_signature(api):
    now, body = datetime.now(UTC), '{"a": 1}'
    headers = {"webhook-id": "m1", "webhook-timestamp": str(int(now.timestamp()))}
    assert (await api.post("webhooks/hooked", content=body, headers=headers)).status_code == 401
    headers |= {"webhook-signature": Webhook(KEY).sign("m1", now, body), "Authorization": ""}
    first, second = [
        (await api.post("webhooks/hooked", content=body, headers=headers)).json() for _ in "12"
    ]
    assert first["new"] and second == first | {"new": False}
    assert (await api.post("webhooks/triage", content=body)).status_code == 404


async def test_a_webhook_tells_a_stranger_nothing_of_the_store(api, monkeypatch, caplog):
    async def unreachable(self, name):
        raise StoreError("The store postgresql://app@inner-db/app is out of reach.")

    monkeypatch.setattr(Catalog, "orchestrator", unreachable)
    reply = await api.post("webhooks/hooked", content="{}", headers={"Authorization": ""})
    assert reply.status_code == 503
    assert "inner-db" not in reply.text
    assert "inner-db" in caplog.text


async def test_the_page_is_open_and_confined(folder, store, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "FOLDER", page := tmp_path / "page")
    async with serving(folder, store) as api:
        del api.headers["authorization"]
        assert "npm" in (await api.get(api.root)).text
        (page / "assets").mkdir(parents=True)
        (page / "index.html").write_text("<p>hello")
        (page / "assets" / "a.js").write_text("1")
        index = await api.get(api.root)
        assert index.text == "<p>hello"
        assert "script-src 'self';" in index.headers["content-security-policy"]
        assert (await api.get(f"{api.root}/assets/a.js")).text == "1"
        for missing in ("docs", "openapi.json", "assets/%2e%2e/%2e%2e/runs.db", "assets/%00"):
            assert (await api.get(f"{api.root}/{missing}")).json()["error"] == "not_found"
        assert (await api.delete("runs")).json()["error"] == "wrong_method"


async def test_it_can_be_mounted_with_no_lifespan(folder, store):
    server = Server(folder, store=store, token=TOKEN)
    transport = httpx2.ASGITransport(Starlette(routes=[Mount("/flows", server)]))
    url = "http://test/flows/api/"
    async with Client(transport=transport, base_url=url, headers=bearer(TOKEN)) as api:
        try:
            body = {"input": {"text": "ok"}, "run_id": "a/b %2F"}
            await asyncio.gather(api.ok("me"), api.post("pipelines/triage/runs", json=body))
            assert (await api.ok("runs/a%2Fb%20%252F/result", wait=30))["status"] == "succeeded"
            assert (await api.ok("openapi.json"))["servers"] == [{"url": "/flows"}]
            assert (await api.get("me", headers=bearer("wrong"))).status_code == 401
            assert (await api.get("http://test/flows/")).status_code == 200
        finally:
            await server.close()
        assert (await api.get("me")).status_code == 503
