from pathlib import Path

import pytest

from agentsandbox import Orchestrator, PipelineError
from tests.agents.conftest import TOOLS

PIPELINE = """\
imports: ['{tools}']
inputs: {{customer: str}}
modules:
  - id: support
    type: agent
    config:
      base_url: http://127.0.0.1:1/v1
      model: m
      prompt: Help
      tools:
        - add
        - {entry}
"""


@pytest.fixture
def refusal(agent):
    async def of(text):
        Path("p.yaml").write_text(text)
        with pytest.raises(PipelineError) as refused:
            await Orchestrator("p.yaml", "memory://").run({"customer": "Ann"})
        return str(refused.value)

    return of


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("refnud", 'Did you mean "refund"'),
        ("add", 'Give each its own "name"'),
        ("7", 'has no "type"'),
        ("router", "only steers"),
        ("{type: refund, aprove: true}", 'Did you mean "approve"'),
        ("{type: refund, approve: 'amount >'}", 'bad "approve"'),
        ("{type: refund, approve: }", '"approve"'),
        ("{type: refund, expires: 1h}", 'goes with "approve"'),
        ("{type: refund, name: pay back}", "model servers refuse"),
        ("{type: refund, retry: often}", '"retry"'),
        ("{type: refund, config: {acount: x}}", 'Did you mean "account"'),
        ("{type: refund, config: {amount: lots}}", '"amount"'),
        ("{type: refund, config: {account: '{{ custmer }}'}}", 'Did you mean "customer"'),
        ("{type: refund, config: {account: '{{ secrets.UNSET }}'}}", "is not set"),
        ("{type: refund, parameters: {order: str}}", 'needs "amount"'),
        ("{type: refund, parameters: {order: txt}}", "bad parameter"),
        ("{type: http, config: {url: 'http://a/'}, parameters: {id: str}}", "nothing uses"),
        ("http", 'needs "url"'),
        ("pipeline", "names no pipeline"),
        ("{type: pipeline, config: {file: gone.yaml}}", "gone.yaml"),
        ("{type: agent, config: {tools: [refnud]}}", 'Did you mean "refund"'),
        ("{type: agent, config: {system: '{{ custmer }}'}}", 'Did you mean "customer"'),
    ],
)
async def test_a_bad_tool_is_refused_with_its_line(refusal, entry, words):
    text = await refusal(PIPELINE.format(tools=TOOLS, entry=entry))

    assert text.startswith("p.yaml:12: "), text
    assert words in text


async def test_a_mistake_in_the_config_names_the_agent(refusal):
    text = PIPELINE.format(tools=TOOLS, entry="refund").replace("Help", "'{{ custmer }}'")

    assert (await refusal(text)).startswith('p.yaml:9: node "support" reads "custmer"')


async def test_a_pipeline_that_is_a_tool_cannot_read_the_context(refusal):
    Path("t.yaml").write_text("modules:\n  - {id: log, type: set, config: {a: '{{ customer }}'}}")
    text = await refusal(
        PIPELINE.format(tools=TOOLS, entry="{type: pipeline, config: {file: t.yaml}}")
    )

    assert text.startswith('t.yaml:2: node "log" reads "customer"')


async def test_a_parameter_cannot_redirect_an_inherited_server(refusal):
    entry = "{type: agent, parameters: {customer: str}, config: {prompt: '{{ customer }}'}}"
    text = PIPELINE.format(tools=TOOLS, entry=entry).replace(":1/v1", ":1/{{ customer }}")

    assert "could change its server" in await refusal(text)
