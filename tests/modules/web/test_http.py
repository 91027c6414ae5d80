import asyncio
import json
import subprocess
import sys
import time
from datetime import date
from pathlib import Path

import pytest
from aiohttp import web

from agentsandbox import Orchestrator, PipelineError, RunFailed

EXAMPLE = Path(__file__).parents[3] / "examples/http"


async def test_the_result_is_never_merged(server):
    api = await server({"status": "theirs"})
    node = {"id": "get", "type": "http", "config": {"url": api.url}}
    context = await Orchestrator({"modules": [node]}, store="memory://").run({"status": "mine"})

    assert context["status"] == "mine"
    assert context["get_output"]["status"] == 200
    assert context["get_output"]["body"] == {"status": "theirs"}
    assert context["get_output"]["headers"]["content-type"].startswith("application/json")


def test_the_checker_knows_the_result():
    get = {"id": "get", "type": "http", "config": {"url": "http://127.0.0.1"}}
    log = {"id": "log", "type": "logger", "input": "{{ get_output.bdy }}"}
    Path("p.json").write_text(json.dumps({"modules": [get | {"next": "log"}, log]}))
    command = [sys.executable, "-m", "agentsandbox", "check", "p.json"]
    done = subprocess.run(command, capture_output=True, text=True)

    assert 'Did you mean "body"' in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("kind", "content", "body"),
    [
        ("application/problem+json", b'{"a": 1}', {"a": 1}),
        ("application/json; charset=gbk", '["好"]'.encode("gbk"), ["好"]),
        ("application/json", b"\xef\xbb\xbf[100000000000000000000]", [10**20]),
        ("application/json", b"oops", "oops"),
        ("application/json", b"", None),
        ("text/plain", b"007", "007"),
        ("text/html; charset=gbk", "好".encode("gbk"), "好"),
        ("text/plain", b"\xff", b"\xff"),
        ("image/png", b"PNG", b"PNG"),
    ],
)
async def test_the_body_goes_by_its_type(server, run, kind, content, body):
    api = await server(lambda _: web.Response(body=content, headers={"Content-Type": kind}))

    assert (await run("http", {"url": api.url}))["body"] == body


async def test_values_are_sent_as_servers_read_them(server, run):
    api = await server(200)
    params = {"tag": ["a&b", "好"], "on": True, "day": "{{ day }}", "no": None}
    auth = {"username": "me", "password": "pässword"}
    config = {"url": f"{api.url}/?x=1", "params": params, "json": {"day": "{{ day }}"}}
    await run("http", config | {"auth": auth, "headers": {"X-N": 3}}, {"day": date(2030, 1, 2)})
    await run("http", {"url": api.url, "method": "put", "form": {"a": "b&c=d"}})
    await run("http", {"url": api.url, "body": "<a/>", "headers": {"Content-Type": "text/xml"}})

    first = api.requests[0]
    assert first.query_string == "x=1&tag=a%26b&tag=好&on=true&day=2030-01-02"
    assert (first.headers["Authorization"], first.headers["X-N"]) == ("Basic bWU6cMOkc3N3b3Jk", "3")
    assert [request.method for request in api.requests] == ["POST", "PUT", "POST"]
    assert api.bodies == [b'{"day":"2030-01-02"}', b"a=b%26c%3Dd", b"<a/>"]
    assert api.requests[2].content_type == "text/xml"


async def test_a_value_in_a_url_stays_a_value(server, run):
    api = await server(200)
    given = {"base": f"{api.url}/v1/", "id": "../a/b?c=d#e", "q": "x&admin=1"}
    await run("http", {"url": "{{ base }}/users/{{ id }}?q={{ q }}"}, given)
    await run("http", {"url": "{{ url }}"}, {"url": f"{api.url}/a%2Fb?sig=a%3D"})
    await run("http", {"url": "http://127.0.0.1:{{ port }}"}, {"port": api.url.rpartition(":")[2]})

    assert [request.raw_path for request in api.requests] == [
        "/v1/users/..%2Fa%2Fb%3Fc%3Dd%23e?q=x%26admin%3D1",
        "/a%2Fb?sig=a%3D",
        "/",
    ]


@pytest.mark.parametrize(
    ("url", "value", "message"),
    [
        ("{{ base }}/users/{{ v }}/x", "..", "another resource"),
        ("{{ base }}/users/{{ v }}{{ v }}?a=1", ".", "another resource"),
        ("{{ base }}/users/{{ v }}", "", "empty"),
        ("{{ base }}/users/{{ v }}", None, "is nothing"),
        ("{{ base }}{{ v }}", "@localhost", "part of its host"),
        ("http://{{ v }}/", "localhost", "part of its host"),
    ],
)
async def test_a_value_cannot_choose_another_resource(server, run, url, value, message):
    api = await server(200)
    with pytest.raises(RunFailed, match=message):
        await run("http", {"url": url}, {"base": api.url, "v": value})

    assert not api.requests


async def test_a_value_cannot_add_a_header(server, run):
    api = await server(200)
    with pytest.raises(RunFailed, match="line break"):
        await run("http", {"url": api.url, "headers": {"X-A": "{{ v }}"}}, {"v": "a\r\nX-B: 1"})

    assert not api.requests


async def test_a_refused_write_waits_and_keeps_its_key(server, run):
    api, start = await server((429, {"Retry-After": "0.2"}), 201), time.monotonic()

    assert (await run("http", {"url": api.url, "json": {}}))["status"] == 201
    assert time.monotonic() - start >= 0.2
    assert len({request.headers["Idempotency-Key"] for request in api.requests}) == 1


@pytest.mark.parametrize("answer", ["drop", 502, lambda request: asyncio.sleep(5)])
async def test_a_write_with_an_unknown_outcome_is_sent_once(server, run, answer):
    api, other = await server(answer, 200), await server(answer, 200)
    with pytest.raises(RunFailed):
        await run("http", {"url": api.url, "json": {}}, timeout=0.4)
    await run("http", {"url": other.url, "json": {}, "idempotent": True}, timeout=0.4)

    assert (len(api.requests), len(other.requests)) == (1, 2)


async def test_a_4xx_fails_at_once_unless_it_is_accepted(server, run):
    api = await server(404)
    with pytest.raises(RunFailed, match=r"/customer-feedback/\*\*\* answered 404 Not Found"):
        await run("http", {"url": f"{api.url}/customer-feedback/XyZ0123456789abcdef?k=1"})

    assert len(api.requests) == 1
    assert (await run("http", {"url": api.url, "accept_status": [404]}))["status"] == 404


async def test_credentials_follow_a_redirect_only_on_their_own_origin(server, run, monkeypatch):
    monkeypatch.setenv("TENANT", "tenant-42")
    other = await server(200)
    api = await server((302, {"Location": "/b"}), (307, {"Location": other.url}))
    private = {"Cookie": "a=1", "X-Api-Key": "typed", "X-Tenant": "t {{ secrets.TENANT }}"}
    headers = private | {"X-Plain": "1"}
    await run("http", {"url": api.url, "headers": headers, "auth": {"bearer": "token-1"}})

    names = [*private, "Authorization", "X-Plain"]
    assert [name for name in names if name in api.requests[1].headers] == names
    assert [name for name in names if name in other.requests[0].headers] == ["X-Plain"]


async def test_a_body_with_a_secret_is_not_redirected_to_another_host(server, run, monkeypatch):
    monkeypatch.setenv("KEY", "s3cret/key")
    other = await server(200)
    api = await server((307, {"Location": other.url}))
    with pytest.raises(RunFailed, match="holds a secret"):
        await run("http", {"url": api.url, "form": {"key": "{{ secrets.KEY }}"}})

    assert not other.requests


@pytest.mark.parametrize(
    ("answers", "message", "methods"),
    [
        ([(303, {"Location": "/done"}), 429], "not sent again", ["POST", "GET"]),
        ([(301, {"Location": "/new"}), 200], "has moved", ["POST"]),
        ([(308, {"Location": "/"})], "more than 10 times", ["POST"] * 11),
        ([(302, {"Location": "ftp://127.0.0.1/"})], "no HTTP address", ["POST"]),
    ],
)
async def test_a_redirect_neither_repeats_nor_fakes_a_write(server, run, answers, message, methods):
    api = await server(*answers)
    with pytest.raises(RunFailed, match=message):
        await run("http", {"url": api.url, "json": {}})

    assert [request.method for request in api.requests] == methods


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
@pytest.mark.parametrize(
    ("status", "to"),
    [(302, "/home"), (303, "/users/sign_in?next=/"), (303, "/Login.aspx"), (307, "/login")],
)
async def test_a_write_that_may_have_been_turned_away_fails(server, run, method, status, to):
    api = await server((status, {"Location": to}), 200)
    with pytest.raises(RunFailed, match="may or may not have taken effect"):
        await run("http", {"url": api.url, "method": method})

    assert len(api.requests) == 1


async def test_a_login_page_further_on_does_not_pass_for_a_write(server, run):
    api = await server((303, {"Location": "/gate"}), (302, {"Location": "/oauth/authorize"}), 200)
    with pytest.raises(RunFailed, match="may or may not have taken effect"):
        await run("http", {"url": api.url, "json": {}})


@pytest.mark.parametrize(
    ("path", "redirects", "methods"),
    [
        ("/", [(303, "/logins/7"), (302, "/receipt?from=/login")], ["POST", "GET", "GET"]),
        ("/login", [(308, "/login/")], ["POST", "POST"]),
        ("/", [(301, "/new")], ["PUT", "PUT"]),
        ("/", [(302, "/login")], ["GET", "GET"]),
    ],
)
async def test_a_redirect_that_leaves_no_doubt_is_followed(server, run, path, redirects, methods):
    api = await server(*[(status, {"Location": to}) for status, to in redirects], 200)
    result = await run("http", {"url": api.url + path, "method": methods[0]})

    assert result["status"] == 200
    assert [request.method for request in api.requests] == methods


async def test_a_redirect_can_be_accepted_as_the_result_of_a_write(server, run):
    api = await server((302, {"Location": "/orders/7"}))
    result = await run("http", {"url": api.url, "json": {}, "accept_status": [302]})

    assert (result["status"], result["headers"]["location"]) == (302, "/orders/7")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"url": "example/x"}, "must start with http"),
        ({"json": 1, "form": {}}, "only one of"),
        ({"auth": {"bearer": "token-1", "username": "me"}}, "either a `bearer`"),
        ({"auth": {"barer": "token-1"}}, 'Did you mean "bearer"'),
    ],
)
def test_a_bad_config_is_refused_on_loading(config, message):
    node = {"id": "get", "type": "http", "config": {"url": "http://127.0.0.1"} | config}
    with pytest.raises(PipelineError, match=message) as caught:
        Orchestrator({"modules": [node]})

    assert "token-1" not in str(caught.value)


def test_without_the_extra_the_catalogue_works_and_a_run_is_refused():
    Path("p.yaml").write_text("modules: [{id: a, type: http, config: {url: 'http://127.0.0.1'}}]")
    script = """if True:
        import sys
        sys.modules["aiohttp"] = sys.modules["yarl"] = None
        from agentsandbox import ModuleRegistry, Orchestrator
        from agentsandbox.modules.signatures import signature_of
        for name in ("http", "data_fetcher"):
            signature_of(ModuleRegistry.resolve(name)).model.model_json_schema()
        Orchestrator("p.yaml", store="memory://").run_sync()
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert 'InputError: p.yaml:1: node "a": `http` needs the "http" extra' in done.stderr


def test_the_example_runs_alone():
    output = subprocess.check_output([sys.executable, EXAMPLE / "demo.py"], text=True)

    assert output.splitlines()[-1] == "3 reminders reached the shop"


async def test_no_part_of_a_basic_header_that_is_quoted_back_is_shown(server, run):
    api = await server(lambda asked: web.Response(status=401, text=asked.headers["Authorization"]))
    auth = {"username": "a@x.test", "password": "a-password-of-23-letter"}
    with pytest.raises(RunFailed) as raised:
        await run("http", {"url": api.url, "auth": auth})

    assert raised.value.errors[0].endswith("Unauthorized: ***.")


async def test_a_failure_after_a_write_does_not_read_as_its_refusal(server, run):
    redirecting = await server((303, {"Location": "/receipt"}), 404)
    with pytest.raises(RunFailed, match="was received, but its redirect answered 404"):
        await run("http", {"url": redirecting.url, "json": {}})

    wordy = await server(["a long answer"])
    with pytest.raises(RunFailed, match="may have taken effect"):
        await run("http", {"url": wordy.url, "json": {}, "max_bytes": 5})
