import json
import os
from contextlib import suppress
from pathlib import Path

import pytest

from agentsandbox.testing import ModelReply, ScriptedModel

KEY = "sk-test-0123456789"
SAID = {"a": ["one", " \x1b[2J", "two\n[b] forged"], "b": ["key sk-te", "st-0123", "456789", "!"]}

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a pty")


@pytest.fixture
def env():
    nodes = [{"id": name, "type": "llm", "input": name} for name in SAID]
    Path("p.json").write_text(json.dumps({"modules": nodes}))
    with ScriptedModel(lambda it: ModelReply(SAID[it.messages[0]["content"]], pause=0.01)) as model:
        settings = {"OPENAI_BASE_URL": model.url, "OPENAI_MODEL": "m", "OPENAI_API_KEY": KEY}
        yield settings | {"TERM": "xterm"}


def on_a_terminal(spawn, env, *words):
    ours, theirs = os.openpty()
    process = spawn("run", "p.json", *words, stderr=theirs, env=env)
    os.close(theirs)
    seen = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            seen += chunk
    os.close(ours)
    return process.communicate()[0], seen.decode().replace("\r\n", "\n")


def test_parallel_replies_take_turns_and_are_harmless(spawn, env):
    out, seen = on_a_terminal(spawn, env, "--json")
    assert "[a] one \\x1b[2Jtwo\n    [b] forged\n" in seen
    assert "[b] key ***!\n" in seen
    assert json.loads(out)["status"] == "succeeded"


def test_no_tokens_go_to_a_pipe_or_to_a_quiet_terminal(spawn, env):
    assert "[a]" not in on_a_terminal(spawn, env, "--quiet")[1]
    out, err = spawn("run", "p.json", env=env).communicate()
    assert ("one" in out, "[a]" in err) == (True, False)
