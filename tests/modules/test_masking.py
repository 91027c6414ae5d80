from textwrap import dedent

import pytest

from agentsandbox import Orchestrator, mark_secret, mask_secrets

SECRET = "tok-1234QWERTYUIOPZXCVBNM"
STEPS = f"""
    import asyncio, os
    from agentsandbox import Step, mark_secret, module

    @module
    async def says(pieces: list, step: Step, then: str = "return"):
        step.emit("No secret yet.")
        mark_secret("{SECRET}")
        for piece in pieces:
            step.emit(piece)
        assert then != "fail"
        if then == "die":
            os._exit(1)
        if then == "hang":
            await asyncio.Event().wait()

    @module
    async def says_on(pieces: list, step: Step):
        step.emit("No secret yet.")
        mark_secret("{SECRET}")
        step.emit(pieces[0])
        try:
            await asyncio.Event().wait()
        finally:
            step.emit(pieces[1])
"""


@pytest.fixture
def emitted(tmp_path):
    (file := tmp_path / "emitting_steps.py").write_text(dedent(STEPS))

    async def of(pieces, run_in="inline", keys=(), **config):
        node = {"id": "a", "type": "says", "run_in": run_in, "retry": 0, **dict(keys)}
        node["config"] = {"pieces": pieces, **config}
        handle = await Orchestrator(
            {"imports": [str(file)], "modules": [node]}, "memory://"
        ).start()
        return [event.data async for event in handle.events() if event.kind == "emitted"][1:]

    return of


def test_a_module_can_mark_a_secret_of_its_own():
    mark_secret("a-token-from-a-login")
    assert mask_secrets("refused: a-token-from-a-login") == "refused: ***"


@pytest.mark.parametrize("run_in", ["inline", "thread", "process"])
@pytest.mark.parametrize("size", [1, 7, 12])
async def test_nothing_shows_of_a_secret_that_is_emitted_in_pieces(emitted, size, run_in):
    text = f"the key is {SECRET}, and not tok-12"
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    assert "".join(await emitted(pieces, run_in)) == "the key is ***, and not tok-12"


async def test_pieces_that_only_looked_like_a_secret_come_as_they_were_emitted(emitted):
    pieces = ["", "first", "o", "k", "", "last"]
    assert await emitted(pieces) == pieces


async def test_a_value_that_is_not_text_neither_waits_nor_lets_a_piece_out(emitted):
    assert await emitted([SECRET[:9], {"n": 1}, SECRET[9:]]) == [{"n": 1}, "***"]


@pytest.mark.parametrize("run_in", ["inline", "process"])
async def test_a_step_that_fails_in_the_middle_of_a_secret_shows_none_of_it(emitted, run_in):
    assert await emitted(["it is tok", "-1234QW"], run_in, then="fail") == ["it is ***"]


async def test_a_message_before_a_failure_is_whole_if_it_only_ends_as_a_secret_begins(emitted):
    assert await emitted(["About to connect"], then="fail") == ["About to connect"]


async def test_a_timeout_lets_out_what_was_held(emitted):
    pieces = [f"it is {SECRET[:9]}"]
    assert await emitted(pieces, keys={"timeout": 0.05}, then="hang") == ["it is ***"]


async def test_what_was_held_outlasts_the_steps_process(emitted):
    assert await emitted([f"it is {SECRET[:9]}"], "process", then="die") == ["it is ***"]


async def test_an_attempt_that_has_timed_out_cannot_emit_the_rest_of_a_secret(emitted):
    keys = {"type": "says_on", "timeout": 0.05, "retry": {"times": 1, "delay": 0.05}}
    assert set(await emitted([SECRET[:9], SECRET[9:]], keys=keys)) == {"***", "No secret yet."}


async def test_personal_data_that_is_emitted_in_pieces_is_masked(emitted, monkeypatch):
    monkeypatch.setenv("AGENTSANDBOX_REDACT_PATTERNS", r"\d{3} \d{4}")
    assert await emitted(["\n", "Call 55", "5 0199\nnow"]) == ["\n", "Call ***\n", "now"]
