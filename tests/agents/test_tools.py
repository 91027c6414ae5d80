import json
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from agentsandbox.modules.builtin.agent.calls import arguments_in
from agentsandbox.modules.builtin.llm import Misfit
from agentsandbox.modules.builtin.sandbox.probe import obstacle
from agentsandbox.testing import ToolCall

SERVER = '''
from mcp.server.mcpserver import MCPServer

server = MCPServer("shop")

@server.tool()
def add(a: int, b: int) -> str:
    """Add on the server."""
    return f"sum {a + b}"

@server.tool(name="shop.greet")
def greet(who: str, b: int) -> str:
    return f"hello {who} {b}"

server.run()
'''


async def test_a_function_is_offered_by_its_signature_and_docstring(agent, made):
    tools = [{"type": "refund", "config": {"account": "{{ bank }}"}}, "ship"]
    calls = [
        ToolCall("refund", {"order": "A1", "amount": 5}),
        ToolCall("ship", {"to": {"city": "Oslo"}}),
    ]
    it = agent([calls, "Done"], tools)

    assert await it.run({"bank": "hidden-7"}) == {"bank": "hidden-7", "support_output": "Done"}
    assert made == [("refund", "A1", 5, "hidden-7")]
    assert it.told == ['{"refunded": 5.0, "routed_to": "nowhere"}', "Oslo slow"]
    refund, ship = it.offered["refund"], it.offered["ship"]
    assert refund["description"] == "Pay money back."
    assert refund["parameters"]["properties"] == {
        "order": {"type": "string", "description": "The order's id, as on the receipt."},
        "amount": {"type": "number", "description": "In euros."},
    }
    assert ship["description"] == "Send {{ a parcel }}."
    assert list(ship["parameters"]["properties"]) == ["to", "speed"]
    assert ship["parameters"]["properties"]["to"]["description"] == "Where it goes."
    assert not any(
        word in json.dumps(it.model.requests[-1].body) for word in ("hidden-7", "account")
    )


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (ToolCall("refund", {"order": "A", "amount": 1, "account": "mine"}), "'account' was unex"),
        (ToolCall("refund", {"order": "A"}), "'amount' is a required"),
        (ToolCall("refund", {"order": "A", "amount": "60"}), "is not of type 'number'"),
        (ToolCall("refund", '{"order": "A", "amount": NaN}'), "not valid JSON"),
        (ToolCall("refund", '{"order": "A", "amount": -1e999}'), "do not fit"),
        (ToolCall("refund", "[1]"), "is not of type 'object'"),
        (ToolCall("refund", '{"order": '), "not valid JSON"),
        (ToolCall("refnud"), 'Did you mean "refund"'),
    ],
)
async def test_a_bad_call_goes_back_to_the_model_unmade(agent, made, call, told):
    it = agent([call, "Sorry"], [{"type": "refund", "config": {"account": "main"}}])

    assert await it.run() == {"support_output": "Sorry"}
    assert told in it.told[0]
    assert not made


@pytest.mark.parametrize("run_in", ["thread", "process"])
async def test_an_omitted_argument_takes_its_default_and_not_a_key(agent, run_in):
    it = agent([ToolCall("defaults"), "ok"], [{"type": "defaults", "run_in": run_in}])
    await it.run({"customer": "Ann", "index": 5})

    *values, pid = json.loads(it.told[0])
    assert values == ["nobody", -1, True]
    assert (pid == os.getpid()) == (run_in == "thread")


async def test_what_the_model_writes_is_never_a_template(agent, monkeypatch):
    monkeypatch.setenv("HIDDEN", "do-not-tell")
    text = "{{ env.HIDDEN }}"
    calls = [ToolCall("echo", {"input_data": text}), ToolCall("marked", {"text": text})]
    it = agent([calls, text], ["echo", "marked"])

    assert await it.run() == {"support_output": text}
    assert it.told == [text, json.dumps([["", ""], [text]])]


async def test_the_calls_of_a_turn_run_at_once(agent):
    it = agent([[ToolCall("meet"), ToolCall("meet")], "ok"], [{"type": "meet", "timeout": 20}])
    await it.run()

    assert it.told == ["met", "met"]


async def test_a_class_reads_the_context_but_nothing_comes_out(agent):
    call = ToolCall("count", {"input_data": "ha", "times": 2})
    it = agent([call, "ok"], ["count"], top={"reducers": {"log": "append"}})

    result = await it.run({"customer": "Ann", "log": ["first"]})
    assert result == {"customer": "Ann", "log": ["first"], "support_output": "ok"}
    assert it.told == ["Ann: haha"]
    assert it.offered["count"]["parameters"]["properties"]["times"]["description"] == "How often."


@pytest.mark.parametrize(
    ("kind", "settings", "attempts", "unknown"),
    [
        ("down", {"retry": {"times": 2, "delay": 0}}, 3, False),
        ("down", {"at_most_once": True}, 1, True),
        ("write", {"retry": 0}, 1, True),
        ("refused", {}, 1, False),
        ("slow", {"timeout": 0.05}, 1, True),
    ],
)
async def test_an_error_goes_back_to_the_model(agent, made, kind, settings, attempts, unknown):
    it = agent([ToolCall("broken", {"kind": kind}), "Sorry"], [{"type": "broken", **settings}])

    assert await it.run() == {"support_output": "Sorry"}
    assert len(made) == attempts
    assert it.told[0].startswith("Error: timed out" if kind == "slow" else f"Error: it is {kind}")
    assert ("outcome is unknown" in it.told[0]) == unknown


async def test_a_result_is_masked_and_then_cut(agent, monkeypatch):
    monkeypatch.setenv("TOOL_KEY", secret := "s3cr3t-" * 8)
    calls = [ToolCall("leak"), ToolCall("leak", {"padding": 740})]
    it = agent([calls, "ok"], ["leak"], max_result_chars=1000)
    await it.run()

    assert it.told[0] == "***"
    assert secret[:7] not in it.told[1]
    assert "483 of 1,483 characters are left out" in it.told[1]
    assert len(it.told[1]) < 1100


async def test_sql_takes_only_the_listed_parameters_and_binds_them(agent):
    with closing(sqlite3.connect("shop.db")) as db, db:
        db.executescript("create table t (id text, n int); insert into t values ('a', 1), ('b', 2)")
    config = {"url": "sqlite:///shop.db", "query": "select n from t where id = {{ max_rows }}"}
    tool = {"type": "sql_executor", "name": "find", "config": config}
    arguments = [{"max_rows": "b"}, {"max_rows": "' or 1 --"}, {"max_rows": "a", "query": "drop"}]
    calls = [ToolCall("find", each) for each in arguments]
    it = agent([calls, "ok"], [tool | {"parameters": {"max_rows": "str"}}])
    await it.run({"max_rows": "a"})

    assert list(it.offered["find"]["parameters"]["properties"]) == ["max_rows"]
    assert it.told[:2] == ['[{"n": 2}]', "[]"]
    assert "'query' was unexpected" in it.told[2]


async def test_http_escapes_a_listed_parameter_and_offers_no_other(agent):
    config = {"url": "{{ api }}/chat/completions?order={{ order }}", "json": {"messages": []}}
    shop = agent(["from the shop"]).model
    tools = [
        {"type": "http", "config": config, "parameters": {"order": "str"}},
        {"type": "http", "name": "bare", "config": {"url": shop.url}},
    ]
    it = agent([ToolCall("http", {"order": "1&admin=true"}), "ok"], tools)
    await it.run({"api": shop.url})

    assert shop.requests[0].path.endswith("?order=1%26admin%3Dtrue")
    assert "from the shop" in it.told[0]
    assert it.offered["bare"]["parameters"]["properties"] == {}


async def test_a_pipeline_takes_its_inputs_from_the_model_alone(agent):
    Path("total.yaml").write_text("""
name: total
description: Work out a price.
inputs: {net: int, tax: {type: int, default: 1}, shop: str, extra: int}
context: {extra: 0}
output: "{{ shop }}: {{ net + tax + extra }}"
modules: [{id: log, type: logger}]
""")
    tool = {"type": "pipeline", "config": {"file": "total.yaml"}, "input": {"shop": "{{ name }}"}}
    it = agent([ToolCall("total", {"net": 10}), "ok"], [tool])
    await it.run({"name": "North", "tax": 50, "extra": 100})

    assert it.told == ["North: 11"]
    assert it.offered["total"]["description"] == "Work out a price."
    assert list(it.offered["total"]["parameters"]["properties"]) == ["net", "tax", "extra"]


async def test_another_agent_has_its_own_messages(agent):
    inner = {"system": "For {{ who }}", "tools": ["add"]}
    replies = [ToolCall("sums", {"task": "1+2"}), ToolCall("add", {"a": 1, "b": 2}), "three", "3!"]
    it = agent(replies, [{"type": "agent", "name": "sums", "config": inner}])

    assert (await it.run({"who": "Ann"}))["support_output"] == "3!"
    assert [each["content"] for each in it.model.requests[2].messages] == [
        "For Ann",
        "1+2",
        None,
        "3",
    ]
    assert [each["content"] for each in it.model.requests[3].messages] == ["Help", None, "three"]


@pytest.mark.skipif(bool(obstacle()), reason="there is no sandbox here")
async def test_python_offers_only_its_code(agent):
    calls = [ToolCall("python", {"code": code}) for code in ("return n * 2", "return 1 / 0")]
    it = agent([calls, "ok"], [{"type": "python", "config": {"values": {"n": "{{ n }}"}}}])
    await it.run({"n": 21})

    assert list(it.offered["python"]["parameters"]["properties"]) == ["code"]
    assert it.told[0] == "42"
    assert "ZeroDivisionError" in it.told[1]


@pytest.mark.parametrize(
    "rules",
    [
        {"properties": {"a": {"pattern": "^(a|a)+$"}}},
        {"properties": {f"p{number}": {} for number in range(1000)}, "required": ["p0"]},
    ],
)
def test_a_servers_schema_that_is_slow_to_follow_is_left_to_the_server(rules):
    offer, arguments = (
        {"remote": "x", "parameters": {"type": "object", **rules}},
        {"a": "a" * 60 + "!"},
    )
    assert arguments_in(json.dumps(arguments), offer) == arguments
    with pytest.raises(Misfit):
        arguments_in("[]", offer)


async def test_the_tools_of_an_mcp_server(agent):
    Path("server.py").write_text(SERVER)
    config = {"command": sys.executable, "args": ["server.py"], "arguments": {"b": 10}}
    calls = [ToolCall("shop_add", {"a": 1, "b": 0}), ToolCall("shop_greet", {"who": "Ann"})]
    it = agent([calls, "ok"], ["add", {"type": "mcp_tool", "name": "shop", "config": config}])
    await it.run()

    assert list(it.offered) == ["add", "shop_add", "shop_greet"]
    assert list(it.offered["shop_add"]["parameters"]["properties"]) == ["a"]
    assert "sum 11" in it.told[0]
    assert "hello Ann 10" in it.told[1]
