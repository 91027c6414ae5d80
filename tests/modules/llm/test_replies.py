import json

import pytest

from agentsandbox.modules.builtin.llm.replies import Assembly, Garbled


def stream_of(*deltas):
    events = (json.dumps({"choices": [{"delta": it}]}, ensure_ascii=False) for it in deltas)
    return (": ping\r\n\r\n" + "".join(f"data: {it}\r\n\r\n" for it in events)).encode()


def test_a_stream_may_be_cut_at_any_byte():
    reply = Assembly((tokens := []).append)
    for byte in stream_of({"content": "中\u2028"}, {"reasoning_content": "hm"}, {"content": "文"}):
        reply.feed(bytes([byte]))
    assert (tokens, reply.message()["content"]) == (["中\u2028", "文"], "中\u2028文")


def piece(name=None, arguments="", **rest):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **rest}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [piece("a", "{", index=0, id="1"), piece("b", "{}", index=1), piece(None, "}", index=0)],
        [piece("a", "{}", index=0, id="1"), piece("b", "{}", index=0, id="2")],
        [piece("a", "{", index=0, id="1"), piece("a", "}", index=0), piece("b", "{}", index=1)],
        [piece("a", {}, id="same"), piece("b", "{", id="same"), piece(None, "}")],
    ],
)
def test_tool_calls_are_told_apart_however_they_are_numbered(deltas):
    (reply := Assembly(print)).feed(stream_of(*deltas))
    calls = reply.message()["tool_calls"]
    assert [it["function"] for it in calls] == [{"name": it, "arguments": "{}"} for it in "ab"]
    assert len({it["id"] for it in calls} - {""}) == 2


@pytest.mark.parametrize("data", [b"{", b"[]", b'{"choices": [{"delta": {"content": 3}}]}'])
def test_a_garbled_event_is_not_skipped(data):
    with pytest.raises(Garbled):
        Assembly(print).feed(b"data: " + data + b"\n\n")
