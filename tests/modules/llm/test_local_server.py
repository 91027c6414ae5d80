"""`llm` against llama.cpp's server, with a real model."""

import pytest

from agentsandbox import RunFailed
from tests.llama import LlamaServer


@pytest.fixture(scope="module")
def llama():
    with LlamaServer().running() as server:
        yield server


pytestmark = pytest.mark.timeout(600)
FRANCE = {"prompt": "What is the capital of France?", "temperature": 0, "max_tokens": 60}


async def test_text_is_streamed_and_counted(llama, asking, spent, caplog):
    handle = await asking(llama, **FRANCE, stop=".").start()
    tokens = [event.data async for event in handle.events() if event.kind == "emitted"]
    text = (await handle.result())["ask_output"]
    assert ("Paris" in text, "".join(tokens), len(tokens) > 1) == (True, text, True)
    assert spent[0].output_tokens >= len(tokens)
    assert "estimated" not in caplog.text


async def test_a_schema_gives_data(llama, asking):
    fields = {"capital": {"enum": ["Lima", "Paris"]}, "in_europe": {"type": "boolean"}}
    schema = {"type": "object", "properties": fields, "required": [*fields]}
    data = (await asking(llama, **FRANCE, schema=schema | {"additionalProperties": False}).run())[
        "ask_output"
    ]
    assert (data["capital"], type(data["in_europe"])) == ("Paris", bool)


async def test_the_short_form_gives_data(llama, asking):
    result = await asking(llama, **FRANCE, schema={"capital": "str"}, stream=False).run()
    assert "Paris" in result["ask_output"]["capital"]


async def test_a_reply_that_is_cut_off_fails(llama, asking):
    with pytest.raises(RunFailed, match="cut off"):
        await asking(llama, **FRANCE | {"max_tokens": 2}).run()


async def test_a_prompt_that_is_too_long_fails(llama, asking):
    with pytest.raises(RunFailed, match=r"400.*context"):
        await asking(llama, prompt="word " * 2000).run()
