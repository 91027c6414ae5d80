"""Real PostgreSQL, Redis and RabbitMQ servers, started on loopback from the installed programs."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

_stores = count(1)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find_program(name: str, package: str) -> str:
    """Its path. If it is not installed, the test is skipped."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(debian))
    return found or pytest.skip(f"{name} is missing. Install it: sudo apt-get install {package}")


class Server:
    """A child process with a folder of its own. It can be stopped and started again."""

    stop_signal = signal.SIGKILL

    def __init__(self) -> None:
        # Not pytest's folder, which only the user who runs the tests may enter.
        self.folder = Path(tempfile.mkdtemp(prefix="agentsandbox-test-"))
        self.port = free_port()
        self.command: list[str] = []
        self.account: dict = {}
        self.process: subprocess.Popen | None = None

    def is_ready(self) -> bool:
        raise NotImplementedError

    def start(self) -> None:
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, stdout=output, stderr=output, **self.account
            )
        deadline = time.monotonic() + 300
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{self.command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.02)

    def stop(self) -> None:
        """Ends it as a crash would, with nothing saved on the way out."""
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()

    @contextmanager
    def running(self) -> Iterator["Server"]:
        try:
            self.set_up()
            self.start()
            yield self
        finally:
            self.stop()
            shutil.rmtree(self.folder, ignore_errors=True)

    def set_up(self) -> None:
        raise NotImplementedError


class PostgresServer(Server):
    # Its "immediate" shutdown. SIGKILL would leave its children running.
    stop_signal = signal.SIGQUIT

    @property
    def url(self) -> str:
        return f"postgresql://tester:s3cret@127.0.0.1:{self.port}/postgres"

    def new_store_url(self) -> str:
        return f"{self.url}?schema=store_{next(_stores)}"

    def set_up(self) -> None:
        pytest.importorskip("asyncpg", reason='asyncpg is missing: pip install ".[postgres]"')
        initdb = Path(find_program("initdb", "postgresql")).resolve()
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            self.account = {"user": "nobody", "group": 65534, "extra_groups": []}
            shutil.chown(self.folder, "nobody")
        (self.folder / "password").write_text("s3cret")
        (self.folder / "password").chmod(0o644)
        options = "-D data -U tester --pwfile password -A md5 -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [initdb, *options.split()],
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **self.account,
        )
        self.command = [str(initdb.with_name("postgres")), "-D", "data", "-h", "127.0.0.1"]
        self.command += ["-p", str(self.port), "-k", ""]

    def is_ready(self) -> bool:
        try:
            lines = (self.folder / "data/postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return False
        return lines[:1] == [str(self.process.pid)] and lines[-1].strip() == "ready"


class RedisServer(Server):
    def __init__(self, *settings: str) -> None:
        super().__init__()
        self.settings = settings

    @property
    def url(self) -> str:
        return f"redis://:s3cret@127.0.0.1:{self.port}/0"

    def new_store_url(self) -> str:
        return f"{self.url}?prefix=store_{next(_stores)}"

    def set_up(self) -> None:
        pytest.importorskip("redis", reason='redis-py is missing: pip install ".[redis]"')
        self.command = [find_program("redis-server", "redis-server"), "redis.conf"]
        lines = ["bind 127.0.0.1", f"port {self.port}", "requirepass s3cret", 'save ""']
        lines += ["appendonly yes", "appendfsync always", *self.settings]
        (self.folder / "redis.conf").write_text("\n".join(lines))

    def is_ready(self) -> bool:
        try:
            with socket.create_connection(("127.0.0.1", self.port)) as link:
                link.sendall(b"AUTH s3cret\r\nDBSIZE\r\n")
                with link.makefile("rb") as replies:
                    return replies.readline() == b"+OK\r\n" and replies.readline()[:1] == b":"
        except OSError:
            return False


class RabbitServer(Server):
    """Its listener, its distribution port and an epmd of its own are all on loopback."""

    @property
    def url(self) -> str:
        return f"amqp://tester:s3cret@127.0.0.1:{self.port}/"

    @contextmanager
    def running(self) -> Iterator["Server"]:
        self.epmd_port = str(free_port())
        epmd = [find_program("epmd", "rabbitmq-server"), "-address", "127.0.0.1"]
        with subprocess.Popen([*epmd, "-port", self.epmd_port]) as mapper:
            try:
                with super().running():
                    yield self
            finally:
                mapper.kill()

    def set_up(self) -> None:
        pytest.importorskip("aio_pika", reason='aio-pika is missing: pip install ".[rabbitmq]"')
        # Debian's program on the path only switches to the system's user and folders.
        own = shutil.which("rabbitmq-server", path="/usr/lib/rabbitmq/bin")
        self.command = [own or find_program("rabbitmq-server", "rabbitmq-server")]
        lines = [f"listeners.tcp.1 = 127.0.0.1:{self.port}", "default_user = tester"]
        (self.folder / "rabbitmq.conf").write_text("\n".join([*lines, "default_pass = s3cret\n"]))
        (self.folder / "plugins").write_text("[].")
        (self.folder / "env.conf").touch()
        erlang = "-kernel inet_dist_use_interface {127,0,0,1} -start_epmd false"
        settings = {
            "CONF_ENV_FILE": self.folder / "env.conf",
            "CONFIG_FILE": self.folder / "rabbitmq.conf",
            "ENABLED_PLUGINS_FILE": self.folder / "plugins",
            "MNESIA_BASE": self.folder / "data",
            "LOG_BASE": self.folder / "logs",
            "LOGS": "-",
            "NODENAME": "tests@localhost",
            "DIST_PORT": free_port(),
            "SERVER_ADDITIONAL_ERL_ARGS": f"{erlang} +S 1 +sbwt none +sbwtdcpu none +sbwtdio none",
            # With this its script becomes the server, so that a kill reaches that.
            "ALLOW_INPUT": "1",
        }
        env = {f"RABBITMQ_{name}": str(value) for name, value in settings.items()}
        env |= {"ERL_EPMD_PORT": self.epmd_port, "ERL_EPMD_ADDRESS": "127.0.0.1"}
        env |= {"HOME": str(self.folder), "RABBITMQ_SERVER_START_ARGS": "-noinput"}
        self.account = {"env": os.environ | env, "stdin": subprocess.DEVNULL}

    def is_ready(self) -> bool:
        try:
            with socket.create_connection(("127.0.0.1", self.port)) as link:
                link.sendall(b"AMQP\x00\x00\x09\x01")
                return bool(link.recv(1))
        except OSError:
            return False


SERVERS = {"postgresql": PostgresServer, "redis": RedisServer}
DURABLE = ["sqlite", *SERVERS]


@contextmanager
def empty_store(kind: str) -> Iterator[str]:
    """The URL of a store on a server or in a folder of its own, for a script."""
    if kind in SERVERS:
        with SERVERS[kind]().running() as server:
            yield server.new_store_url()
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/runs.db"


@pytest.fixture(scope="session")
def postgresql_server() -> Iterator[Server]:
    with PostgresServer().running() as server:
        yield server


@pytest.fixture(scope="session")
def redis_server() -> Iterator[Server]:
    with RedisServer().running() as server:
        yield server


@pytest.fixture(scope="session")
def rabbitmq_server() -> Iterator[Server]:
    with RabbitServer().running() as server:
        yield server


def new_store_url(kind: str, request: pytest.FixtureRequest) -> str:
    if kind == "memory":
        return "memory://"
    if kind == "sqlite":
        return f"sqlite:///{request.getfixturevalue('tmp_path')}/runs.db"
    return request.getfixturevalue(f"{kind}_server").new_store_url()


@pytest.fixture(params=DURABLE)
def store_url(request: pytest.FixtureRequest) -> str:
    """The URL of an empty durable store, of each kind in turn."""
    return new_store_url(request.param, request)
