import openai
import pytest

from agentsandbox import PipelineError
from agentsandbox.testing import Case, CaseFailed, ModelReply, ScriptedModel, ToolCall

ASK = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


def chat(model):
    """The official client, told to check every reply against its own types."""
    options = {"max_retries": 0, "_strict_response_validation": True}
    return openai.OpenAI(base_url=model.url, api_key="k", **options).chat.completions


def test_the_official_client_reads_the_same_reply_whole_and_streamed():
    reply = ModelReply("Two words", tool_calls=[ToolCall("a", {"x": 1})] * 2, usage=(5, 2))
    with ScriptedModel(lambda request: reply) as model:
        whole = chat(model).create(**ASK)
        with chat(model).stream(**ASK, stream_options={"include_usage": True}) as stream:
            streamed = stream.get_final_completion()
    for completion in (whole, streamed):
        (choice,) = completion.choices
        calls = [(it.function.name, it.function.arguments) for it in choice.message.tool_calls]
        assert (choice.message.content, choice.finish_reason) == ("Two words", "tool_calls")
        assert (calls, completion.usage.total_tokens) == ([("a", '{"x": 1}')] * 2, 7)


def test_the_official_client_reads_the_errors():
    replies = [ModelReply(status=429, code="insufficient_quota"), ModelReply("a", error="Down")]
    with ScriptedModel(replies) as model:
        with pytest.raises(openai.RateLimitError) as caught:
            chat(model).create(**ASK)
        assert caught.value.type == "insufficient_quota"
        with pytest.raises(openai.APIError, match="Down"):
            list(chat(model).create(**ASK, stream=True))
        with pytest.raises(openai.BadRequestError, match="ends after 2"):
            chat(model).create(**ASK)


def test_what_the_function_raises_fails_the_test():
    with (
        pytest.raises(KeyError),
        ScriptedModel(lambda request: request["tools"]) as model,
        pytest.raises(openai.BadRequestError),
    ):
        chat(model).create(**ASK)


PIPELINE = """
modules:
  - {id: note, type: logger}
  - id: ask
    type: llm
    for_each: [a, b]
    run_in: process
    config: {base_url: "{{ env.NO_URL }}", api_key: "{{ secrets.NO_KEY }}", schema: {n: int}}
"""


def test_a_case_scripts_a_model_with_no_settings_and_no_waiting(write, cli):
    write("p.yaml", PIPELINE)
    cases = """
real: []
replies: {"type:llm": {json: {n: 1}}}
cases:
  - replies: {"ask[1]": [{status: 429}, {status: 429}, {text: "{", broken: true}, 7, '{"n": 2}']}
    expect: {result_has: {ask_output: [{n: 1}, {n: 2}]}, attempts: {"ask[1]": 4}}
  - name: endless throttling ends
    replies: {"ask[0]": {status: 429}}
    expect: {status: failed, attempts: {"ask[0]": 12}}
"""
    result = cli("test", write("p.test.yaml", cases))
    assert result.exit_code == 0, result.output


def test_a_reply_may_be_a_function_and_rows_are_named(write):
    pipeline = {"modules": [{"id": "ask", "type": "llm", "input": "{{ x }}"}]}
    replies = {"ask": lambda it: it.messages[0]["content"].upper(), "rows[1]/ask": "second"}
    outcome = Case(pipeline, rows=[{"x": "a"}, {"x": "b"}], replies=replies).run_sync()
    assert [row["ask_output"] for row in outcome.result] == ["A", "second"]


def test_a_step_with_no_reply_does_not_reach_a_real_model(write):
    with pytest.raises(CaseFailed, match="has no reply"):
        Case(write("p.yaml", PIPELINE), replies={"ask[0]": {"n": 1}}).run_sync()


def test_replies_are_only_for_models(write):
    with pytest.raises(PipelineError, match="calls no model"):
        Case(write("p.yaml", PIPELINE), replies={"note": "x"}).run_sync()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [("{n: 1}", 'under "json"'), ("{tool_calls: [{}]}", 'no "name"'), ("{usage: [a]}", "counts")],
)
def test_a_mistake_in_a_reply_is_placed(write, cli, reply, cause):
    write("p.yaml", PIPELINE)
    result = cli("test", write("p.test.yaml", f"cases:\n- replies: {{ask: {reply}}}"))
    assert (result.exit_code, "p.test.yaml:2" in result.output) == (2, True)
    assert cause in result.output
