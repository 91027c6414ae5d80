"""The command's options, and what is reported before a run."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
import trustme

from agentsandbox import Orchestrator, PipelineError
from agentsandbox.cli.app import app
from tests.remote.hosts import SERVED, Host, call, failure, lines, pipeline, until

EXAMPLE = Path(__file__).parents[2] / "examples" / "remote"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "set AGENTSANDBOX_REMOTE_URL"),
        ({"url": "127.0.0.1:1"}, "Begin it with http://"),
        ({"url": "grpc://127.0.0.1"}, "must have a port"),
        ({"url": "http://me:secret@127.0.0.1:1"}, "takes no user"),
        ({"url": "http://127.0.0.1:1", "split": "split.txt"}, "not both"),
        ({"split": "split.txt"}, "split.txt cannot be used"),
    ],
)
async def test_a_bad_address_is_an_error_before_the_run(config, message):
    with pytest.raises(PipelineError, match=message):
        await pipeline({"module": "echo", **config}).run()


async def test_a_missing_token_is_an_error_before_the_run(monkeypatch):
    monkeypatch.delenv("AGENTSANDBOX_REMOTE_TOKEN")
    with pytest.raises(PipelineError, match="Set AGENTSANDBOX_REMOTE_TOKEN"):
        await call("http://127.0.0.1:1", "echo")


async def test_data_cannot_be_pasted_into_an_address(host):
    port = host.urls["http"].rpartition(":")[2]
    error = await failure(call("http://127.0.0.1:{{ port }}", "echo", {"port": port}))
    assert "all text or one" in error
    assert await call("{{ url }}", "echo", {"url": host.urls["http"]}, {"input": 1}) == 1


def test_with_no_extras_the_type_is_listed_and_the_extra_is_named():
    Path("p.yaml").write_text(
        "modules: [{id: a, type: remote, config: {module: m, url: 'grpc://127.0.0.1:1'}}]"
    )
    script = """
import sys
sys.modules.update(dict.fromkeys(["aiohttp", "grpc", "grpc_health", "google"]))
from agentsandbox.cli.app import app
for words in ("modules --type remote", "schema", "check p.yaml", "host"):
    try:
        app.main(words.split())
    except SystemExit as exit:
        print("exit", exit.code)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    said = done.stdout + done.stderr
    assert said.count("exit 0") >= 2
    assert '"grpc" extra' in said
    assert '"http" extra' in said
    assert "Traceback" not in said


@pytest.mark.parametrize(
    ("words", "token", "message"),
    [
        ([SERVED], "", "or pass --no-token"),
        ([SERVED], "short", "16 or more"),
        (["--no-token"], "", "no module to serve"),
        (["--no-token", "absent.py"], "", "absent.py cannot be imported"),
        (["--no-token", "--module", "human"], "", "waits or steers"),
        (["--no-token", "--module", "sql_executor"], "", '"query" arrives already rendered'),
        (["--no-token", "--module", "shell"], "", '"command" arrives already rendered'),
        (["--no-token", "--module", "python"], "", '"code" arrives already rendered'),
        (["--no-token", "--module", "http"], "", "--trust-config"),
        (["--no-token", "--cert", SERVED], "", "cannot be used for TLS"),
    ],
)
def test_a_host_refuses_to_start(words, token, message, monkeypatch, capsys):
    monkeypatch.setenv("AGENTSANDBOX_REMOTE_TOKEN", token)
    with pytest.raises(SystemExit) as exit:
        app.main(["host", *words])
    assert exit.value.code == 2
    assert message in capsys.readouterr().err


def test_a_file_that_exits_on_import_is_named(tmp_path, capsys):
    (file := tmp_path / "leaves_at_once.py").write_text("raise SystemExit(0)")
    with pytest.raises(SystemExit) as exit:
        app.main(["host", "--no-token", str(file)])
    assert exit.value.code == 2
    assert "leaves_at_once.py cannot be imported: SystemExit" in capsys.readouterr().err


def test_a_port_that_is_taken_is_not_shared(url, transport, capsys):
    with pytest.raises(SystemExit):
        app.main(["host", "--module", "logger", f"--{transport}", url.rpartition(":")[2]])
    assert "cannot listen on 127.0.0.1" in capsys.readouterr().err


@pytest.mark.parametrize("place", ["config", "values"])
async def test_rendered_text_does_not_pass_for_a_template(url, place):
    work = call(url, "quotes", {"x": "'; --"}, **{place: {"text": "name = {{ x }}"}})
    assert 'does not take "text"' in await failure(work)


async def test_a_caller_cannot_choose_the_files_of_a_host():
    config = {"channel": "file", "path": "chosen.log"}
    with Host("--module=notification") as host:
        work = call(host.urls["http"], "notification", config=config, node={"input": "hi"})
        assert 'does not take "path"' in await failure(work)
    assert not Path("chosen.log").exists()


async def test_a_host_can_be_told_to_trust_its_callers():
    with Host("--trust-config") as host:
        assert await call(host.urls["http"], "quotes", config={"text": "a"}) == "a"


async def test_a_module_that_puts_itself_off_uses_up_no_retry(url, log):
    assert await call(url, "shy", config={"log": str(log)}, node={"retry": 0}) == "done"


async def test_tls_is_verified(monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("host.pem")

    def run(work):
        # Connections, and what they trust, are kept for each event loop.
        return asyncio.to_thread(asyncio.run, work)

    with Host("--cert", "host.pem") as host:
        assert [url.partition(":")[0] for url in host.urls.values()] == ["https", "grpcs"]
        for url in host.urls.values():
            assert "was not sent" in await run(failure(call(url, "echo", node={"retry": 0})))
        monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
        for url in host.urls.values():
            assert await run(call(url, "echo", node={"input": 1})) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")
async def test_calls_that_outlast_the_grace_are_cut_off(log):
    config = {"log": str(log), "seconds": 60}
    with Host("--no-token", "--module=work", "--notice=0", "--grace=0") as host:
        assert "It has work." in await failure(call(host.urls["http"], "echo", token=""))
        calls = [failure(call(url, "work", config=config, token="")) for url in host.urls.values()]
        running = asyncio.gather(*calls)
        await until(lambda: len(lines(log)) == 2)
        host.process.terminate()
        assert all("outcome is unknown" in error for error in await running)
        assert await host.exit_code() == 1


async def test_the_example():
    Path("pipeline.yaml").write_bytes((EXAMPLE / "pipeline.yaml").read_bytes())
    with Host(served=str(EXAMPLE / "scorer.py")) as host:
        Path("scorer.split").write_text("".join(f"{url} 50\n" for url in host.urls.values()))
        async with Orchestrator("pipeline.yaml", store="memory://") as flow:
            rows = await flow.run_each([{"text": "refund now"}, {"text": "thanks"}])
    assert [row["verdict"]["urgent"] for row in rows] == [True, False]
