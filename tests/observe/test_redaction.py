import json
from base64 import b64encode
from pathlib import Path
from urllib.parse import quote

import pytest
from pydantic import BaseModel, SecretStr

from agentsandbox import InputError, RunFailed, Step, module
from agentsandbox.observe import redaction
from agentsandbox.observe.personal import KEYS, PATTERNS
from agentsandbox.observe.redaction import mask, masked, remember_secret
from tests.runtime.kit import build, run

SECRET = 'hunter2 &é"/x'
EMAIL = r"[\w.]+@[\w.]+"

LEAKY = """\
import atexit, logging, sys, urllib.parse, warnings
from opentelemetry import trace
from prometheus_client import generate_latest
from pydantic import SecretStr
from agentsandbox import Step, module, subscribe

def note(text):
    with open("notes", "a", encoding="utf-8") as notes:
        print(text, file=notes)

subscribe(note)
atexit.register(lambda: note("done"))

def spill(secret, step, fail):
    url = "https://example.invalid/?key=" + urllib.parse.quote_plus(secret)
    print("print", secret, url)
    print("print", {"it": secret}, file=sys.stderr)
    atexit.register(print, "late", secret, file=sys.stderr)
    warnings.warn(secret)
    logging.getLogger("library").warning("GET %s", url)
    step.log.info("log %s", secret, extra={"url": url})
    step.log.info("misfit %d", secret)
    step.emit({"emitted": (secret, secret.encode())})
    with trace.get_tracer("own").start_as_current_span(url, attributes={"url.full": [url]}):
        try:
            raise KeyError(secret)
        except KeyError as error:
            step.log.exception("caught")
            if fail:
                raise ValueError(url) from error
    return {step.node_id: {secret: [url, secret.encode()]}}

@module
def typed(token: SecretStr, step: Step, fail: bool = False):
    return spill(token.get_secret_value(), step, fail)

@module
def by_name(name: str, step: Step):
    return spill(step.secrets[name], step, False)

@module
def scrape():
    note(generate_latest().decode())
"""
PLANTED = """
imports: [steps.py]
defaults: {retry: {times: 1, delay: 0.01}}
modules:
  - {id: a, type: typed, config: {token: "{{ env.ONE }}"}, next: b}
  - {id: b, type: by_name, config: {name: TWO}, run_in: process, next: c}
  - {id: c, type: typed, config: {token: "{{ secrets.THREE }}", fail: true}, on_error: continue,
     next: d}
  - {id: d, type: scrape, next: h}
  - {id: h, type: human, config: {ask: "{{ secrets.THREE }}?"}}
"""


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_planted_secret_is_in_no_output_span_metric_file_or_store(command, receiver, log_format):
    Path("steps.py").write_text(LEAKY)
    Path("p.yaml").write_text(PLANTED)
    Path("rows.csv").write_text("n\n1\n")
    env = receiver.env | {name: SECRET + name for name in ("ONE", "TWO", "THREE")}
    options = f"--log-format {log_format} --metrics-port 0"
    outputs = [command(f"run p.yaml --id r --each rows.csv --out o.csv {options}", code=3, **env)]
    outputs += [command(line, **env) for line in ("show r --row 1 --json", "inbox --json")]
    question = json.loads(outputs[-1].stdout)[0]["id"]
    outputs.append(command(f"answer {question} --json {options}", **env))
    places = {f"output {i}": (it.stdout + it.stderr).encode() for i, it in enumerate(outputs)}
    places["spans"] = b"".join(receiver.bodies)
    places |= {str(file): file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    for sign in (b"hunter2", b64encode(b"hunter")):
        assert [name for name, data in places.items() if sign in data] == []
    for name in ("output 0", "output 1", "spans", "notes", "o.csv"):
        assert b"?key=***" in places[name]
    assert b"node_duration_seconds" in places["notes"]


async def test_a_secret_deep_in_a_config_is_known_and_stored_by_name(caplog):
    class Login(BaseModel):
        user: str
        password: SecretStr | None

    @module
    def connect(logins: list[Login], keys: dict[str, SecretStr], step: Step):
        step.log.warning("%s %s", logins[0].user, keys["a"].get_secret_value())
        return logins[0].password.get_secret_value()

    Path(".env").write_text("PASSWORD=hunter2")
    config = "{logins: [{user: someone, password: '{{ env.PASSWORD }}'}], keys: {a: written}}"
    async with build(f"[{{id: a, type: connect, config: {config}}}]", "sqlite:///s.db") as pipeline:
        for _ in range(2):
            assert await pipeline.run(run_id="r") == {"a_output": "hunter2"}
    warning, logged = caplog.messages
    assert "a secret typed into the file" in warning and logged == "someone ***"
    assert not any(
        b"hunter2" in file.read_bytes() for file in Path().glob("s.db*") if file.is_file()
    )


def test_a_secret_is_found_however_it_is_escaped():
    remember_secret(SECRET)
    for text in (quote(SECRET), quote(SECRET, safe="").lower(), json.dumps(SECRET)[1:-1]):
        assert mask(f"<{text}>") == "<***>"
    for user in ("a", "ab", "abc"):
        assert "***" in mask(b64encode(f"{user}:{SECRET}".encode()).decode())


def test_personal_data_is_found_by_key_and_by_pattern(monkeypatch):
    monkeypatch.setenv(KEYS, "Phone, name")
    monkeypatch.setenv(PATTERNS, EMAIL + "\n" + r"\d{3}-\d{4}")
    data = {"a": [{"PHONE": {"home": 1}}], "text": "to a@b.cn, 555-0100", "names": 2}
    assert masked(data) == {"a": [{"PHONE": "***"}], "text": "to ***, ***", "names": 2}
    assert (
        mask("{'name': 'Li Si', 'n': 1} ?phone=5&x=1") == "{'name': '***', 'n': 1} ?phone=***&x=1"
    )
    assert mask("resume 270102-060013-00ff00ff00") == "resume 270102-060013-00ff00ff00"


async def test_personal_data_is_masked_in_what_is_shown_and_nowhere_else(monkeypatch, events):
    monkeypatch.setenv(KEYS, "phone")
    monkeypatch.setenv(PATTERNS, EMAIL)
    module("find")(lambda: {"phone": 5550100})
    assert await run("[{id: a, type: find}]") == {"phone": 5550100}
    pipeline = build("[{id: a, type: fail, config: {message: 'no a@b.cn'}}]")
    with pytest.raises(RunFailed, match=r"no \*\*\*"):
        await pipeline.run(run_id="r")
    assert (await pipeline.runs.show("r")).errors == ["a: no a@b.cn"]
    assert "5550100" not in str([it.data for it in events]) and "a@b.cn" not in str(events)


def test_the_command_masks_what_it_prints_and_not_its_file_of_results(command):
    Path("p.yaml").write_text("modules: [{id: a, type: logger, config: {message: '{{ mail }}'}}]")
    Path("rows.csv").write_text("mail\na@b.cn\n")
    env = {PATTERNS: EMAIL}
    ran = command("run p.yaml --id r --each rows.csv --out o.csv", **env)
    for text in (ran.stderr, command("show r --row 1 --json", **env).stdout):
        assert "***" in text and "a@b.cn" not in text
    assert "a@b.cn" in Path("o.csv").read_text()


@pytest.mark.parametrize(("pattern", "cause"), [("(a", "is not a pattern"), ("a*", "empty text")])
def test_a_bad_pattern_is_a_clear_error(monkeypatch, command, pattern, cause):
    monkeypatch.setenv(PATTERNS, pattern)
    with pytest.raises(InputError, match=cause):
        build("[{id: a, type: echo}]")
    assert f'in {PATTERNS}, "{pattern}"' in command("runs", code=2).stderr


def test_thousands_of_secrets_are_all_masked_without_a_search_for_each():
    for n in range(3000):
        remember_secret(f"token/{n}")
    assert len(redaction._spellings) < 250
    assert mask("token/1 token/2999, token%2F1500 token/") == "*** ***, *** token/"


@pytest.mark.parametrize("number", [1, 2999])
def test_a_text_may_be_cut_anywhere_but_inside_a_secret(number):
    for n in (1, *range(1000, 3000)):
        remember_secret(f"token/{n}")
    text = f"<< token/{number} >>"
    refused = [at for at in range(len(text)) if not redaction.cuts_no_secret(text, at)]
    assert refused == list(range(4, len(text) - 3))


OWN = """\
from pydantic import BaseModel, SecretStr
from agentsandbox import module

open("imports", "a").write("once")

class Login(BaseModel):
    user: str
    password: SecretStr

@module
def sign_in(token: SecretStr, login: Login | None = None):
    return [token.get_secret_value(), login and [login.user, login.password.get_secret_value()]]
"""
UNNAMED = """\
imports: [own.py]
modules:
  - {id: a, type: sign_in, config: {token: hunter-literal}}
  - {id: b, type: sign_in, config: {token: "{{ item }}"}, for_each: keys}
  - {id: c, type: sign_in, config: {login: {user: someone, password: "{{ word }}"}}}
  - id: d
    type: http
    on_error: continue
    config: {url: "{{ word }}", auth: {username: "{{ env.WHO }}", password: "{{ basic }}"}}
"""


def test_a_later_process_masks_secret_fields_that_no_variable_holds(command):
    given = {"keys": ["hunter-item"], "token": "hunter-key", "word": "hunter-word"}
    Path("in.json").write_text(json.dumps(given | {"basic": "hunter-basic"}))
    Path("own.py").write_text(OWN)
    Path("p.yaml").write_text(UNNAMED)
    command("run p.yaml --input in.json --id r", WHO="me")
    for line in ("show r", "show r --json", "show r --step a --json"):
        assert "hunter" not in (shown := command(line).stdout) and "***" in shown
    assert "someone" in command("show r").stdout
    assert Path("imports").read_text() == "once"
    Path("p.yaml").write_text(UNNAMED.replace("hunter-literal", "'{{ secrets.MOVED }}'"))
    assert "hunter" not in command("test --from-run r").stdout
