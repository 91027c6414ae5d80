"""The Compose file, as far as it can be tried with no Docker engine.

Its commands run as local processes. Only addresses and mounted paths are changed.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import urlopen

import pytest
import yaml

from tests.servers import PostgresServer, find_program, free_port

ROOT = Path(__file__).parent.parent
PORTS = ("8000", "9464", "6379", "5432")


@pytest.fixture(scope="module")
def deploy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout") / "deploy"
    shutil.copytree(ROOT / "deploy", folder, ignore=shutil.ignore_patterns("*.env"))
    subprocess.run([sys.executable, folder / "make_env.py"], check=True)
    return folder


def configure(deploy, *options):
    program = os.environ.get("DOCKER_COMPOSE") or shutil.which("docker-compose")
    if not program:
        pytest.skip("docker-compose is missing. Install it, or name it in DOCKER_COMPOSE.")
    words = [program, *options, "config", "--format", "json"]
    return subprocess.run(words, cwd=deploy, env={}, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services(deploy):
    done = configure(deploy)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_no_secret_has_a_default(deploy, tmp_path):
    lines = (deploy / ".env").read_text().splitlines()
    for line in lines:
        (tmp_path / "env").write_text("\n".join(set(lines) - {line}))
        done = configure(deploy, "--env-file", tmp_path / "env")
        assert done.returncode
        assert line.partition("=")[0] in done.stderr


def test_the_secrets_are_private_and_never_replaced(deploy):
    before = (deploy / ".env").read_text()
    assert subprocess.run([sys.executable, deploy / "make_env.py"]).returncode == 1
    assert (deploy / ".env").read_text() == before
    assert (deploy / ".env").stat().st_mode & 0o777 == 0o600


def test_it_is_safe_by_default(services):
    for name, service in services.items():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        assert "healthcheck" in service or service["restart"] == "no"
        assert "." not in service.get("image", "").partition(":")[0], name
        for volume in service["volumes"]:
            if volume["type"] == "bind":
                assert volume["read_only"]
                assert Path(volume["source"]).exists()
    worker = services["worker"]
    assert set(worker["environment"]) == {"AGENTSANDBOX_BROKER", "AGENTSANDBOX_KEY"}
    for service in (worker, services["server"]):
        minutes, seconds = map(int, re.findall(r"\d+", service["stop_grace_period"]))
        words = service["command"]
        assert 60 * minutes + seconds > int(words[words.index("--grace") + 1])


def test_the_image_is_built_from_what_exists():
    text, kept = (ROOT / "Dockerfile").read_text(), (ROOT / ".dockerignore").read_text().split()
    for sources in re.findall(r"^COPY (?!--from)(.+) \S+$", text, re.MULTILINE):
        for source in sources.split():
            assert (ROOT / source).exists()
            assert f"!{source.partition('/')[0]}" in kept
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert set(re.search(r"EXTRAS=(\S+)", text)[1].split(",")) <= set(extras)
    assert re.search(r"^USER [1-9]", text.rpartition("FROM")[2], re.MULTILINE)


def test_grafana_finds_its_dashboard_and_prometheus(services, deploy):
    [provider] = yaml.safe_load((deploy / "grafana/dashboards.yml").read_text())["providers"]
    mounts = {Path(it["source"]).name: Path(it["target"]) for it in services["grafana"]["volumes"]}
    assert mounts["dashboard.json"].parent == Path(provider["options"]["path"])
    [source] = yaml.safe_load((deploy / "grafana/datasource.yml").read_text())["datasources"]
    assert re.fullmatch(r"http://(\w+):9090", source["url"])[1] in services


class Stack:
    def __init__(self, services, deploy, folder):
        self.services, self.folder = services, folder
        self.ports = {port: str(free_port()) for port in PORTS}
        self.paths = {"/flows": str(deploy / "flows"), "/tokens": str(folder)}

    def local(self, text):
        text = re.sub(r"0\.0\.0\.0|(?<=@)(postgres|redis)(?=:)", "127.0.0.1", text)
        places = self.ports | self.paths
        return re.sub(rf"(?:\b{'|'.join(PORTS)}|/flows|/tokens)\b", lambda it: places[it[0]], text)

    def options(self, name):
        env = {key: self.local(it) for key, it in self.services[name]["environment"].items()}
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        return {"env": env | {"PATH": path, "HOME": str(self.folder)}, "cwd": self.folder}

    def command(self, name):
        service = self.services[name]
        image = json.loads(re.search(r"ENTRYPOINT (.+)", (ROOT / "Dockerfile").read_text())[1])
        entry = service.get("entrypoint") or (image if "build" in service else [])
        return [self.local(word) for word in (*entry, *service["command"])]

    def is_healthy(self, name):
        words = map(self.local, self.services[name]["healthcheck"]["test"][1:])
        return not subprocess.run(list(words), capture_output=True, **self.options(name)).returncode

    @contextmanager
    def up(self, name, *more):
        assert not self.is_healthy(name)
        with running([*self.command(name), *more], **self.options(name)) as process:
            until(lambda: process.poll() is not None or self.is_healthy(name))
            assert process.poll() is None
            yield process

    @contextmanager
    def postgres(self):
        """With the user and the database that its image makes from the same variables."""
        env = self.services["postgres"]["environment"]
        with PostgresServer().running() as server:
            self.ports["5432"] = str(server.port)
            user = f"create user {env['POSTGRES_USER']} password '{env['POSTGRES_PASSWORD']}'"
            database = f"create database {env['POSTGRES_DB']} owner {env['POSTGRES_USER']}"
            psql = find_program("psql", "postgresql")
            subprocess.run([psql, server.url, "-c", user, "-c", database], check=True)
            assert self.is_healthy("postgres")
            yield


@contextmanager
def running(words, **options):
    with subprocess.Popen(words, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def local_prometheus(stack, deploy):
    """Checks its config, and gives the command for a copy that has addresses in place of names."""
    config, file = stack.local((deploy / "prometheus.yml").read_text()), stack.folder / "prom.yml"
    shutil.copy(deploy / "alerts.yml", stack.folder)
    file.write_text(config)
    subprocess.run([find_program("promtool", "prometheus"), "check", "config", file], check=True)
    config = yaml.safe_load(config) | {"global": {"scrape_interval": "1s"}}
    for job in config["scrape_configs"]:
        [found] = job.pop("dns_sd_configs")
        assert set(found["names"]) <= set(stack.services)
        job["static_configs"] = [{"targets": [f"127.0.0.1:{found['port']}"]}]
    file.write_text(yaml.safe_dump(config))
    data = stack.folder / "metrics"
    return [
        find_program("prometheus", "prometheus"),
        f"--config.file={file}",
        f"--storage.tsdb.path={data}",
    ]


def query(port, expression):
    try:
        with urlopen(f"http://127.0.0.1:{port}/api/v1/query?query={expression}") as reply:
            return [each["value"][1] for each in json.load(reply)["data"]["result"]]
    except OSError:
        return []


def test_its_commands_make_a_working_fleet(services, deploy, tmp_path):
    find_program("redis-server", "redis-server")
    stack, port = Stack(services, deploy, tmp_path), free_port()
    with ExitStack() as exits:
        exits.enter_context(stack.postgres())
        exits.enter_context(stack.up("redis", "--bind", "127.0.0.1", "--port", stack.ports["6379"]))
        # A second `up` runs it again.
        for _ in range(2):
            subprocess.run(
                stack.command("scrape-token"), check=True, **stack.options("scrape-token")
            )
        watch = [*local_prometheus(stack, deploy), f"--web.listen-address=127.0.0.1:{port}"]
        exits.enter_context(running(watch))
        fleet = [exits.enter_context(stack.up(name)) for name in ("server", "worker")]

        # As in the docs: the token comes from the .env file.
        words = [
            "run",
            "hello",
            "--set",
            "name=Ada",
            "--server",
            stack.local("http://127.0.0.1:8000"),
        ]
        env = {"HOME": str(tmp_path)}
        done = subprocess.check_output(
            [sys.executable, "-m", "agentsandbox", *words], cwd=deploy, env=env
        )
        assert json.loads(done)["greeting"] == "Hello, Ada"
        until(lambda: query(port, "up") == ["1", "1"])
        until(lambda: query(port, "sum(pipeline_execution_total)") == ["1"])

        # The store refuses a Redis whose settings could lose a commit.
        broker = stack.options("worker")["env"]["AGENTSANDBOX_BROKER"]
        subprocess.run(
            ["agentsandbox", "runs", "--store", broker], check=True, **stack.options("worker")
        )
        for process in fleet:
            process.terminate()
        assert [process.wait() for process in fleet] == [0, 0]
