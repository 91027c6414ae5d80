"""`agentsandbox serve` and `agentsandbox token`, as processes."""

import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx2
import pytest

from tests.api.serving import bearer

COMMAND = [sys.executable, "-m", "agentsandbox"]


@contextmanager
def served(folder, log, *options):
    with log.open("w") as errors:
        words = [*COMMAND, "serve", folder, "--port", "0", *options]
        process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors, text=True)
    with process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:"), log.read_text()
            with httpx2.Client(base_url=f"{url}/api/", timeout=60, trust_env=False) as api:
                yield api, process
        finally:
            process.kill()


def test_the_first_token_is_shown_once_and_a_stop_hands_runs_over(folder, tmp_path):
    with served(folder, log := tmp_path / "log", "--grace", "0") as (api, process):
        assert api.get("me").status_code == 401
        api.headers = headers = bearer(re.search(r"^asb_\w+", log.read_text(), re.MULTILINE)[0])
        run_id = api.post("pipelines/gated/runs", json={}).json()["run_id"]
        with api.stream("GET", f"runs/{run_id}/events") as stream:
            process.send_signal(signal.SIGTERM)
            assert '"end"' not in stream.read().decode()
        assert process.wait() == 0
    assert "Traceback" not in log.read_text()
    (folder / "open").touch()
    with served(folder, log) as (api, _):
        assert "asb_" not in log.read_text()
        result = api.get(f"runs/{run_id}/result?wait=30", headers=headers).json()
        assert result["context"] == {"a": 1, "through": True}

        made = subprocess.check_output(
            [*COMMAND, "token", "create", "ci", "--role", "run"], text=True
        )
        assert api.get("me", headers=bearer(made.strip())).json()["role"] == "run"
        assert re.search(
            r"ci +run", subprocess.check_output([*COMMAND, "token", "list"], text=True)
        )
        subprocess.run([*COMMAND, "token", "revoke", "ci"], check=True)
        assert api.get("me", headers=bearer(made.strip())).status_code == 401


@pytest.mark.parametrize("signals", [1, 2])
def test_a_stop_waits_for_running_steps_until_a_second_signal(folder, tmp_path, signals):
    with served(folder, log := tmp_path / "log", "--grace", "600") as (api, process):
        api.headers = bearer(re.search(r"^asb_\w+", log.read_text(), re.MULTILINE)[0])
        api.post("pipelines/gated/runs", json={"run_id": "r"})
        with api.stream("GET", "runs/r/events") as stream:
            next(line for line in stream.iter_lines() if '"gate"' in line)
        process.terminate()
        while api.get("me").status_code != 503:
            pass
        if signals == 1:
            (folder / "open").touch()
        while process.poll() is None:
            time.sleep(0.1)
            if signals == 2:
                process.terminate()
    listed = subprocess.check_output([*COMMAND, "runs"], text=True)
    assert (process.returncode == 0, "succeeded" in listed) == (signals == 1, signals == 1)
