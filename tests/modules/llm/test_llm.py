import socket
import subprocess
import sys
from datetime import date

import pytest
from pydantic import BaseModel

from agentsandbox import Orchestrator, PipelineError, RunFailed, Step
from agentsandbox.errors import NotYet, RunStopped, TemporaryError
from agentsandbox.modules.builtin.llm import ModelConfig, complete
from agentsandbox.modules.builtin.llm.chat import _request
from agentsandbox.modules.builtin.llm.endpoints import Endpoint
from agentsandbox.testing import ModelReply, ToolCall

KEY = "sk-test-0123456789"
HELLO = [{"role": "user", "content": "Hi"}]


async def tokens_of(orchestrator):
    handle = await orchestrator.start()
    return [event.data async for event in handle.events() if event.kind == "emitted"]


@pytest.mark.parametrize("stream", [True, False])
async def test_the_input_is_the_prompt_and_the_text_is_the_result(script, asking, stream):
    model = script("你好 there")
    options = {"temperature": 0, "max_tokens": 9, "extra_body": {"stream_options": None, "k": 1}}
    ask = asking(model, {"input": {"a": "中"}}, prompt=..., system="S", stream=stream, **options)
    assert await ask.run() == {"ask_output": "你好 there"}
    said = [{"role": "system", "content": "S"}, {"role": "user", "content": '{"a": "中"}'}]
    sent = {"model": "m", "messages": said, "temperature": 0, "max_tokens": 9, "k": 1}
    assert model.requests[0].body == sent | ({"stream": True} if stream else {})


def test_openai_gets_the_newer_name_for_the_limit():
    endpoint = Endpoint.at("https://api.openai.com/v1/", "m")
    body = _request(ModelConfig(max_tokens=5), endpoint, HELLO, (), None)
    assert (body["max_completion_tokens"], "max_tokens" in body) == (5, False)


async def test_an_empty_prompt_does_not_fall_back_on_the_input(script, asking):
    with pytest.raises(RunFailed, match="nothing to ask"):
        await asking(script(), {"input": "private"}, prompt="{{ none }}").run()


async def test_the_usual_key_goes_only_to_the_usual_address(script, asking, monkeypatch):
    usual, other = script("a"), script("b", "c")
    monkeypatch.setenv("OPENAI_BASE_URL", usual.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    await asking(usual, base_url=...).run()
    await asking(other, base_url="{{ url }}").run({"url": other.url})
    await asking(other, api_key="own-key").run()
    keys = [it.headers.get("authorization") for it in usual.requests + other.requests]
    assert keys == [f"Bearer {KEY}", None, "Bearer own-key"]


async def test_a_computed_pipeline_cannot_choose_the_address(script):
    model = script("a")
    inner = {"id": "a", "type": "llm", "config": {"base_url": model.url, "model": "m"}}
    config = {"definition": "{{ plan }}", "allow": ["llm"]}
    outer = Orchestrator({"modules": [{"id": "p", "type": "pipeline", "config": config}]})
    with pytest.raises(RunFailed, match='may not set "base_url"'):
        await outer.run({"plan": {"modules": [inner]}})


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model": ...}, "OPENAI_MODEL is not set"),
        ({"base_url": ...}, "needs a model server"),
        ({"messages": HELLO}, "either `prompt` or `messages`"),
        ({"prompt": ..., "messages": [{"content": "x"}]}, 'needs a "role"'),
        ({"extra_body": {"n": 2}}, 'cannot hold "n"'),
        ({"schema": {"name": "string"}}, 'Did you mean "str"'),
        ({"schema": {"type": "string", "name": "str"}}, "would mean nothing"),
        ({"schema": {"type": "object", "required": 3}}, "not a JSON Schema"),
        ({"schema": {"items": {"$ref": "other.json"}}}, "never fetched"),
    ],
)
async def test_mistakes_are_found_before_the_run(script, asking, config, cause):
    with pytest.raises(PipelineError, match=cause):
        await asking(script(), **config).run()


async def test_a_reply_that_does_not_fit_goes_back_with_the_error(script, asking):
    model = script(
        "Sure!", {"n": "3", "copy": None}, '```json\n{"n": 3, "copy": "2030-01-31"}\n```'
    )
    result = await asking(model, schema={"n": int, "copy": "date?"}).run()
    assert result == {"ask_output": {"n": 3, "copy": date(2030, 1, 31)}}
    assert "not valid JSON" in model.requests[1].messages[-1]["content"]
    assert 'at "n"' in model.requests[2].messages[-1]["content"]
    assert len({it.headers["idempotency-key"] for it in model.requests}) == 3


async def test_repairs_are_bounded(script, asking):
    model = script("[1]", "[NaN]", "[9]", "[3]")
    with pytest.raises(RunFailed, match='after 3 tries: at "0", 9 is not one of'):
        await asking(model, schema={"type": "array", "items": {"enum": [3]}}).run()
    assert len(model.requests) == 3


@pytest.mark.parametrize(
    ("schema", "strict"),
    [({"a": "list[int]?"}, True), ({"a": "dict"}, False), ({"a": "any"}, False)],
)
async def test_strict_mode_is_asked_for_only_where_it_applies(script, asking, schema, strict):
    model = script({"a": {} if schema["a"] == "dict" else None})
    await asking(model, schema=schema).run()
    assert model.requests[0]["response_format"]["json_schema"]["strict"] is strict


async def test_a_pydantic_model_is_a_schema(script, asking):
    class Line(BaseModel):
        count: int

    class Order(BaseModel):
        lines: list[Line]

    model = script({"lines": [{}]}, {"lines": [{"count": 1}]})
    assert await asking(model, schema=Order).run() == {"ask_output": {"lines": [{"count": 1}]}}


async def test_no_kind_of_reference_is_fetched(script, asking):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        listener.setblocking(False)
        with pytest.raises(RunFailed, match="leads nowhere"):
            await asking(script("1"), schema={"$dynamicRef": f"http://127.0.0.1:{port}/s"}).run()
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (ModelReply("Half", finish_reason="length"), "cut off"),
        (ModelReply("Half", finish_reason="content_filter"), "content filter"),
        (ModelReply(refusal="I cannot."), "refused: I cannot"),
        (ModelReply(status=429, code="insufficient_quota"), "wants payment"),
        (ModelReply(status=429, code="project_spend_limit_exceeded"), "wants payment"),
        (ModelReply(status=402), "wants payment"),
        (ModelReply("a", error="no credit", code="insufficient_quota"), "wants payment"),
        (ModelReply(status=401, error=f"Bad key {KEY}"), r"401 Unauthorized: Bad key \*\*\*"),
        (ModelReply(status=500, headers={"x-should-retry": "false"}), "500"),
        (ToolCall("a"), "offered none"),
    ],
)
async def test_what_a_retry_cannot_mend_fails_at_once(script, asking, reply, cause):
    model = script(reply, "fine")
    with pytest.raises(RunFailed, match=cause):
        await asking(model, api_key=KEY).run()
    assert len(model.requests) == 1


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    "reply",
    [
        ModelReply("Half", broken=True),
        ModelReply("Half", error="overloaded"),
        ModelReply("Half", finish_reason="abort"),
        ModelReply(status=503),
        ModelReply(status=409),
        "",
    ],
)
async def test_what_may_pass_is_retried(script, asking, reply, stream):
    ask = asking(script(reply, "Whole"), {"retry": {"delay": 0.001}}, stream=stream)
    assert await ask.run() == {"ask_output": "Whole"}


@pytest.mark.parametrize(
    ("attempt", "headers", "kind", "wait"),
    [
        (1, {}, NotYet, 0.5),
        (1, {"retry-after": 20}, NotYet, 20),
        (1, {"retry-after": 20, "retry-after-ms": 7000}, NotYet, 7),
        (8, {"retry-after": 1}, NotYet, 30),
        (9, {}, TemporaryError, 30),
    ],
)
async def test_throttling_is_waited_out(script, attempt, headers, kind, wait):
    config = ModelConfig(base_url=script(ModelReply(status=429, headers=headers)).url, model="m")
    with pytest.raises(kind) as caught:
        await complete(config, HELLO, Step(attempt=attempt))
    assert wait <= caught.value.retry_after <= wait * 1.25
    assert isinstance(caught.value, NotYet) is (kind is NotYet)


async def test_usage_is_priced_and_estimated_where_it_is_not_given(script, asking, spent):
    replies = [ModelReply("x" * 30, broken=True), ModelReply(status=500)]
    model = script(*replies, ModelReply("ok", usage=(1000, 100, 400)))
    await asking(model, prices={"input": 2, "cached": 1, "output": 10}).run()
    broken, whole = spent
    assert (broken.input_tokens > 0, broken.output_tokens) == (True, 10)
    assert (whole.input_tokens, whole.output_tokens, whole.cost) == (1000, 100, 0.0026)
    assert [(it.estimated, it.cached_tokens) for it in spent] == [(True, 0), (False, 400)]


async def test_an_image_is_not_estimated_as_text(script, asking, spent):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 10**6}}
    messages = [{"role": "user", "content": [image]}]
    await asking(script(ModelReply("A cat", usage=False)), prompt=..., messages=messages).run()
    assert 1500 < spent[0].input_tokens < 1700


async def test_a_budget_binds_a_server_that_counts_nothing(script):
    model = script(*[ModelReply("not JSON", usage=False)] * 3)
    config = {"base_url": model.url, "model": "m", "prompt": "Hi", "schema": {"n": "int"}}
    nodes = [{"id": "ask", "type": "llm", "config": config}]
    with pytest.raises(RunStopped, match="budget"):
        await Orchestrator({"budget": {"tokens": 10}, "modules": nodes}).run()
    assert len(model.requests) == 1


async def test_a_call_that_times_out_is_counted(script, asking, spent):
    with pytest.raises(RunFailed, match="timed out"):
        await asking(script(ModelReply("slow", pause=60)), {"timeout": 0.2}).run()
    assert [it.input_tokens > 0 for it in spent] == [True]


@pytest.mark.parametrize("size", [1, 3, 7])
async def test_a_secret_is_masked_however_it_is_split(script, asking, size):
    text = f"sk-x is not it. {KEY}{KEY} is, and not sk-"
    model = script(ModelReply([text[n : n + size] for n in range(0, len(text), size)]))
    tokens = await tokens_of(asking(model, api_key=KEY))
    assert ("".join(tokens), len(tokens) > 2) == ("sk-x is not it. ****** is, and not sk-", True)


async def test_split_personal_data_is_masked(script, asking, monkeypatch):
    monkeypatch.setenv("AGENTSANDBOX_REDACT_PATTERNS", r"\d{3} \d{4}")
    model = script(ModelReply(["Call 55", "5 01", "99\nor ", "not"]))
    assert await tokens_of(asking(model)) == ["Call ***\n", "or ", "not"]


async def test_the_halves_of_an_emoji_are_joined(script, asking):
    reply = ModelReply(["a\ud83d", "\ude00"])
    assert await tokens_of(asking(script(reply))) == ["a😀"]
    assert await asking(script(reply)).run() == {"ask_output": "a😀"}


def test_the_first_call_imports_its_client_off_the_event_loop(script):
    program = """if True:
        import sys, threading
        from agentsandbox import Orchestrator

        def note(event, arguments):
            if event == "import" and arguments[0] == "aiohttp":
                print(threading.current_thread().name)

        sys.addaudithook(note)
        config = {"base_url": sys.argv[1], "model": "m", "prompt": "Hi"}
        nodes = [{"id": "a", "type": "llm", "config": config}]
        Orchestrator({"modules": nodes}, "memory://").run_sync()
    """
    thread = subprocess.check_output([sys.executable, "-c", program, script("Hi").url], text=True)
    assert thread.startswith("asyncio_")
