import json
import socket
import ssl
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
import trustme

from agentsandbox import InputError
from agentsandbox.client import api
from agentsandbox.client.address import Address
from agentsandbox.client.faults import ServerError, Unavailable
from tests.client.served import TOKEN, fill, read_until, serve, spawned

ME = '{"name": "ana", "role": "run", "version": "0.1.0", "limits": {}}'


@contextmanager
def stranger(status, body="", tls=None, me=None, **headers):
    """Stands for a proxy, or for another program on the port. It also gives what it was asked.

    `me` is a server's own reply to `/api/me`, which it lets through.
    """
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(status)
            is_let_through = me and self.path == "/api/me"
            for name, value in () if is_let_through else headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write((me if is_let_through else body).encode())

        def log_message(self, *words):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def test_no_server(cli):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = cli("runs", "--json", "--server", f"http://127.0.0.1:{deaf.getsockname()[1]}")
    assert (done.exit_code, json.loads(done.stdout)["status"]) == (1, "error")
    assert "no server answers at" in done.stderr


@pytest.mark.parametrize(
    ("token", "code", "words"),
    [
        ("", 2, "is not set"),
        ("a-wrong-token-0123", 1, "wrong or revoked"),
        ("a-token-with\na-line-end", 2, "no token has"),
    ],
)
def test_a_bad_token_is_not_shown(remote, monkeypatch, token, code, words):
    monkeypatch.setenv("AGENTSANDBOX_TOKEN", token)
    done = remote("runs")
    assert done.exit_code == code
    assert words in done.stderr
    assert "-token-" not in done.output


def test_a_reviewer_can_answer_and_cannot_run(cli, remote, server, monkeypatch):
    remote("run", "asks", "--id", "reviewed")
    made = cli("token", "create", "ana", "--role", "review", "--store", server.store)
    monkeypatch.setenv("AGENTSANDBOX_TOKEN", made.stdout.strip())
    refused = remote("run", "open")
    assert refused.exit_code == 1
    assert 'needs the role "run", and "ana" has "review"' in refused.stderr
    [question] = json.loads(remote("inbox", "reviewed", "--json").stdout)
    assert remote("answer", question["id"], "so=yes").exit_code == 0
    assert "answered by ana" in remote("show", "reviewed").stdout


def test_too_large_an_upload(remote):
    Path("rows.csv").write_text("n\n" + "1\n" * 2**23)
    done = remote("run", "double", "--each", "rows.csv")
    assert done.exit_code == 2
    assert "over the limit of 1,048,576 bytes" in done.stderr


def test_a_full_server(cli, tmp_path_factory):
    with serve(fill(tmp_path_factory.mktemp("full")), "--max-runs", "1") as full:
        with spawned("run", "gated", "--set", "name=never", "--server", full.url) as first:
            read_until(first.stderr, "at the gate")
        done = cli("run", "open", "--server", full.url)
    assert done.exit_code == 1
    assert "its limit" in done.stderr


def test_a_redirect_is_not_followed(cli):
    with stranger(200) as (other, asked), stranger(307, Location=other) as (url, _):
        done = cli("runs", "--server", url)
    assert (done.exit_code, asked) == (1, [])
    assert "redirect" in done.stderr


@pytest.mark.parametrize(
    ("status", "words"),
    [(200, "not JSON"), (404, "HTTP 404"), (502, "HTTP 502"), (413, "too large"), (429, "again")],
)
def test_what_a_stranger_says_is_not_repeated(cli, status, words):
    with stranger(status, f"<p>{TOKEN}</p>") as (url, asked):
        done = cli("runs", "--server", f"{url}/flows/")
    assert asked == ["/flows/api/me"]
    assert words in done.stderr
    assert "<p>" not in done.output


async def test_a_download_that_breaks_off_leaves_the_old_file():
    Path("out.csv").write_text("old")
    with stranger(200, "half", me=ME, Content_Length="8") as (url, _), pytest.raises(Unavailable):
        await api.Api(url).download("rows", Path("out.csv"))
    assert Path("out.csv").read_text() == "old"


def test_a_certificate_is_checked(cli, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    monkeypatch.setattr(api, "_trust", api._trust.__wrapped__)
    with stranger(200, '{"items": [], "next": null}', tls, ME) as (url, asked):
        assert "is not trusted" in cli("runs", "--server", url).stderr
        assert not asked
        monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
        assert cli("runs", "--json", "--server", url).stdout == "[]\n"


def test_plain_http_is_only_for_loopback_and_chosen_hosts(monkeypatch):
    # Only parsed: nothing is sent to any of them.
    monkeypatch.setenv("AGENTSANDBOX_ALLOW_HTTP", "a.invalid, B.invalid")
    for url in ("http://localhost", "http://[::1]:80", "https://c.invalid", "http://b.invalid"):
        assert Address.parse(url).url == url
    for host in ("c.invalid", "localhost.invalid", "127.0.0.1.invalid"):
        with pytest.raises(InputError, match=f"AGENTSANDBOX_ALLOW_HTTP={host}"):
            Address.parse(f"http://{host}")


@pytest.mark.parametrize(
    "url",
    ["hunter2", "http://u:hunter2@localhost", "http://localhost?t=hunter2", "http://[hunter2"],
)
def test_a_bad_address_is_not_repeated(url):
    with pytest.raises(InputError) as raised:
        Address.parse(url)
    assert "hunter2" not in str(raised.value)


def test_the_variable_and_what_overrides_it(cli, remote, server, monkeypatch):
    monkeypatch.setenv("AGENTSANDBOX_SERVER", server.url)
    assert f"--server {server.url}" in cli("run", "paid").stderr
    assert "no runs in memory" in cli("runs", "--store", "memory://").stderr
    for option in (("--store", "memory://"), ("--by", "me"), ("--broker", server.url)):
        refused = remote("signal", "run", "name", *option)
        assert refused.exit_code == 2
        assert option[0] in refused.stderr
    assert cli("runs", "--server", "").exit_code == 2


@pytest.mark.parametrize("column", ["run_status", "Run Status"])
@pytest.mark.parametrize("move", [["resume"], ["retry"], ["fork", "--from", "e", "--row", "1"]])
def test_results_never_replace_rows_that_look_like_results(remote, move, column):
    (rows := Path("rows.csv")).write_text(text := f"n,{column}\n1,failed\n2,failed\n")
    run_id = json.loads(remote("run", "double", "--each", "rows.csv", "--json").stdout)["run_id"]
    refused = remote(*move, run_id, "--out", "rows.csv")
    assert refused.exit_code == 2 and "Write to another file" in refused.stderr
    assert rows.read_text() == text
    assert remote(*move, run_id, "--out", "new.csv").exit_code == 0


@pytest.mark.parametrize("body", ['{"hello": 1}', "[]", "null"])
@pytest.mark.parametrize("words", ["runs", "show r", "inbox", "modules", "run open", "resume r"])
def test_another_services_json_is_not_taken_for_an_answer(cli, words, body):
    with stranger(200, body, Content_Type="application/json") as (url, asked):
        done = cli(*words.split(), "--server", url)
    assert done.exit_code == 1 and "does not answer as an AgentSandbox server" in done.stderr
    assert asked == ["/api/me"]


@pytest.mark.parametrize("proxy", [{}, {"me": ME, "Content_Type": "text/html; charset=utf-8"}])
async def test_a_login_page_is_not_taken_for_a_download(proxy):
    Path("out.csv").write_text("old")
    with stranger(200, "<p>Sign in</p>", **proxy) as (url, _), pytest.raises(ServerError):
        await api.Api(url).download("rows", Path("out.csv"))
    assert Path("out.csv").read_text() == "old"
