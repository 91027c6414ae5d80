import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from pydantic import SecretStr

from agentsandbox import BaseModule, ModuleRegistry, PermanentError, RunWaiting, module
from agentsandbox.observe import redaction
from agentsandbox.runtime.sealing import seal, unseal
from agentsandbox.values import decode, encode, same
from tests.runtime.kit import build
from tests.values.samples import EVERY_KIND

SECRET = "hunter2 &more"
STORE = "sqlite:///store/s.db"
ASK = "{id: h, type: human, config: {ask: ok}}"


@dataclass
class Login:
    headers: dict
    raw: bytes


@pytest.fixture(autouse=True)
def forget(tmp_path, monkeypatch):
    """Makes this process as one that has read no secret."""

    def forget():
        monkeypatch.setattr(redaction, "_spellings", ())
        monkeypatch.setattr(redaction, "_names", {})

    monkeypatch.chdir(tmp_path)
    Path("store").mkdir()
    monkeypatch.setenv("TOKEN", SECRET)
    forget()
    return forget


def leaks():
    return [file.name for file in Path("store").iterdir() if b"hunter2" in file.read_bytes()]


async def test_a_secret_is_stored_by_name_wherever_it_stands(forget):
    @module
    async def login(token: str):
        return {"login": Login({token: (f"Bearer {token}",)}, token.encode())}

    @module
    async def refuse(token: str):
        raise PermanentError(f"bad {token}")

    @ModuleRegistry.register("keep")
    class Keep(BaseModule):
        async def execute(self, input_data=None):
            self.context["kept"].append(input_data)

    flow = build(
        """
        - {id: a, type: login, cache: 1h, config: {token: "{{ secrets.TOKEN }}"}, next: b}
        - {id: b, type: keep, input: "{{ secrets.TOKEN }}", next: c}
        - id: c
          type: refuse
          config: {token: "{{ secrets.TOKEN }}"}
          input: "{{ secrets.TOKEN }}"
          on_error: {goto: h}
        - id: h
          type: human
          config:
            ask: "Use {{ secrets.TOKEN }}?"
            fields: {old: {type: str, default: "{{ secrets.TOKEN }}"}, new: str}
        """,
        STORE,
    )
    async with flow:
        with pytest.raises(RunWaiting):
            await flow.run({"kept": [], "given": SECRET}, run_id="r")
        forget()
        [question] = await flow.runs.inbox()
        assert question.ask == "Use ***?"
        await flow.runs.answer(question.id, {"new": SECRET})
        forget()
        context = await flow.run(run_id="r")
        assert not leaks()
    assert context == {
        "kept": [SECRET],
        "login": Login({SECRET: (f"Bearer {SECRET}",)}, SECRET.encode()),
        "errors": ["c: bad ***"],
        **dict.fromkeys(["given", "old", "new"], SECRET),
    }


async def test_a_secret_is_kept_out_before_any_step_has_read_it(forget):
    @module
    async def peek():
        return {"seen": os.environ["TOKEN"]}

    flow = build(
        """
        - {id: h, type: human, config: {ask: ok}, next: p}
        - {id: p, type: peek, next: never}
        - {id: never, type: echo, when: false, input: "{{ secrets['TOKEN'] }}"}
        """,
        STORE,
    )
    async with flow:
        with pytest.raises(RunWaiting) as raised:
            await flow.run_each([{"n": 1}], out="store/out.csv", run_id="r")
        await flow.runs.answer(raised.value.questions[0].id)
        forget()
        assert (await (await flow.runs.resume("r")).result())[0]["seen"] == SECRET
        forget()
        with pytest.raises(RunWaiting):
            await flow.run_each([{"cell": SECRET}], key="cell", out="store/out.jsonl", run_id="s")
        assert next(iter((await (await flow.runs.resume("s")).wait()).rows))["cell"] == SECRET
        assert not leaks()


async def test_a_run_needs_its_secret_to_go_on_but_not_to_be_cancelled(monkeypatch):
    flow = build(f"[{{id: s, type: set, config: {{t: '{{{{ secrets.TOKEN }}}}'}}}}, {ASK}]")
    with pytest.raises(RunWaiting):
        await flow.run(run_id="r")
    monkeypatch.setenv("TOKEN", "rotated")
    assert (await (await flow.runs.resume("r")).wait()).context == {"t": "rotated"}
    monkeypatch.delenv("TOKEN")
    with pytest.raises(PermanentError, match='the secret "TOKEN"'):
        await flow.runs.resume("r")
    assert (await flow.runs.cancel("r")).context == {"t": "***"}


@pytest.mark.parametrize("edits", [False, True])
async def test_a_secret_in_a_growing_text_is_stored_by_name(edits, monkeypatch):
    @module
    class Grow(BaseModule):
        async def execute(self):
            text = self.context["text"] + self.config["more"]
            self.context.update({"text": text} if edits else {})
            return None if edits else {"text": text}

    start = "." * 300
    flow = build(
        f"""
        - {{id: a, type: Grow, config: {{more: "{{{{ secrets.TOKEN }}}} hun"}}, next: b}}
        - {{id: b, type: Grow, config: {{more: "{{{{ secrets.TOKEN[3:] }}}}"}}, next: c}}
        - {{id: c, type: Grow, config: {{more: " end"}}, next: h}}
        - {ASK}
        """,
        STORE,
    )
    with pytest.raises(RunWaiting):
        await flow.run({"text": start}, run_id="r")
    stored = b"".join(await flow.runs.store.read("r"))
    assert b"ter2" not in stored and stored.count(start.encode()) == 2
    monkeypatch.setenv("TOKEN", "rotated")
    context = (await (await flow.runs.resume("r")).wait()).context
    assert context["text"] == f"{start}rotated rotated end"
    await flow.close()


def test_every_kind_of_value_is_the_same_after_sealing():
    redaction.remember_secret(SECRET, "TOKEN", ".")
    for value in EVERY_KIND:
        sealed = seal(encode([value, SECRET, f"\udc80{SECRET}"]))
        assert b"hunter2" not in sealed
        assert same(decode(unseal(sealed)), [value, SECRET, f"\udc80{SECRET}"]), value


def test_a_short_secret_is_not_found_in_anothers_token(monkeypatch):
    monkeypatch.setenv("PIN", "abab")
    numbers = iter(range(9))
    monkeypatch.setattr(os, "urandom", lambda size: b"\xab\xab%d" % next(numbers))
    redaction.remember_secret(SECRET, "TOKEN", ".")
    redaction.remember_secret("abab", "PIN", ".")
    assert decode(unseal(seal(encode([SECRET, "abab"])))) == [SECRET, "abab"]


async def test_a_later_process_masks_a_secret_that_came_with_the_input(monkeypatch, caplog):
    @module
    async def sign_in(token: SecretStr) -> None: ...

    flow = build("""
    - {id: a, type: sign_in, config: {token: "{{ given }}"}, next: ask}
    - {id: ask, type: human, config: {ask: Go on}, next: tell}
    - {id: tell, type: logger, config: {message: "with {{ given }}", level: warning}}
    """)
    [question] = (await (await flow.start({"given": "s3cr3t-in"}, wait=False)).wait()).questions
    monkeypatch.setattr(redaction, "_spellings", ())
    monkeypatch.setattr(redaction, "_names", {})

    await flow.runs.answer(question.id)
    await (await flow.runs.carry_on(question.run_id)).result()
    assert caplog.messages == ["with ***"]
