"""A large value that comes again is not stored again, and is the same after a replay."""

import os
from pathlib import Path

import pytest

from agentsandbox import BaseModule, InputError, RunFailed, module
from agentsandbox.engine.events import Resumed
from agentsandbox.runtime.history import History
from agentsandbox.runtime.records import FORMAT
from agentsandbox.stores import Commit, Lease
from tests.runtime.kit import build
from tests.values.samples import Ticket

TURNS = 100
LOOP = """
    reducers: {{log: append}}
    context: {{n: 0, chat: [], log: [], text: "", doc: {{}}}}
    max_passes: 200
    modules:
      - {{id: say, type: say, next: body}}
      - {{id: body, next: again, {}}}
      - {{id: again, type: router, config: {{rules: [{{condition: n < 100, target: say}}]}}}}
"""
COUNT = "modules: [{id: inner, type: size_of, output_to_context: size}]"
SAVED = Path(__file__).parents[1] / "durability/saved/patched.txt"


@pytest.fixture(autouse=True)
def modules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("inner.yaml").write_text(f"{{inputs: {{got: list}}, {COUNT}}}")

    @module
    async def say(n: int):
        return {"n": n + 1, "said": (said := os.urandom(500).hex()), "log": [said]}

    @module
    async def size_of(input_data):
        return len(input_data["got"] if isinstance(input_data, dict) else input_data)


async def stored_bytes(flow):
    return sum(map(len, await flow.runs.store.read("r")))


@pytest.mark.parametrize(
    ("body", "key", "length"),
    [
        ("type: set, config: {chat: '{{ chat + [said] }}'}", "chat", TURNS),
        ("type: set, config: {log: '{{ log + [1] }}'}", "log", 2 * TURNS),
        ("type: set, config: {text: '{{ text }}{{ said }}'}", "text", 1000 * TURNS),
        ("type: set, config: {doc: {all: '{{ log }}'}}", "doc", 1),
        ("modules: [{id: e, type: set}], output: {chat: '{{ chat + [said] }}'}", "chat", TURNS),
    ],
)
async def test_what_templates_make_is_stored_as_its_change(body, key, length):
    flow = build(LOOP.format(body))
    context = await flow.run(run_id="r")
    assert len(context[key]) == length
    assert await stored_bytes(flow) < 4000 * TURNS
    assert await flow.run(run_id="r") == context
    forked = await (await flow.runs.fork("r", "again#50", {"n": TURNS})).result()
    assert forked["log"] == context["log"][: len(context["log"]) // 2]


@pytest.mark.parametrize(
    "nest",
    [
        f"{COUNT}, input: '{{{{ lines }}}}'",
        f"{COUNT}, input_from_context: doc.lines",
        f"{COUNT}, input: {{got: '{{{{ doc.lines }}}}', at: '{{{{ item }}}}'}}",
        "type: pipeline, config: {file: inner.yaml}, input: {got: '{{ lines }}'}",
    ],
)
async def test_a_large_input_of_nested_steps_is_not_stored_for_each_item(nest):
    lines = [os.urandom(500).hex() for _ in range(100)]
    flow = build(f"[{{id: each, for_each: '{{{{ range(50) | list }}}}', {nest}}}]")
    given = {"lines": lines, "doc": {"lines": lines}}
    context = await flow.run(given, run_id="r")
    assert context["each_output"] == [{"size": 100}] * 50
    assert await stored_bytes(flow) < 250_000
    forked = await flow.runs.fork("r", "each[7]/inner", new_run_id="f")
    assert await forked.result() == context
    assert (await flow.runs.show("f", step="each[7]/inner")).steps[0].status == "succeeded"


async def test_a_borrowed_list_does_not_grow_with_its_key():
    flow = build("""
        reducers: {log: append}
        modules:
          - {id: say, type: say, next: nest}
          - id: nest
            input: "{{ log }}"
            modules:
              - {id: more, type: say, next: read}
              - {id: read, type: set, config: {log: "{{ log + [1] }}"}}
              - {id: inner, type: size_of, output_to_context: size}
    """)
    context = await flow.run({"n": 0}, run_id="r")
    assert (context["size"], len(context["log"])) == (1, 3)
    assert await (await flow.runs.fork("r", "nest/inner")).result() == context


@pytest.mark.parametrize("body", ["type: set, config", "modules: [{id: e, type: set}], output"])
async def test_a_reducer_key_that_is_handed_on_unchanged_stays_as_it_is(body):
    flow = build(LOOP.format(f"{body}: {{log: '{{{{ log }}}}'}}"))
    context = await flow.run(run_id="r")
    assert len(context["log"]) == TURNS
    assert await flow.run(run_id="r") == context
    assert (await flow.runs.show("r", step="body#2")).context["log"] == context["log"][:2]


async def test_a_key_that_began_as_a_constant_is_borrowed_once_it_has_changed():
    inner = "{id: add, type: set, config: {chat: '{{ chat + [said] }}'}}"
    flow = build(LOOP.format(f"input: '{{{{ chat }}}}', modules: [{inner}]"))
    assert len((await flow.run(run_id="r"))["chat"]) == TURNS
    assert await stored_bytes(flow) < 4000 * TURNS


@pytest.mark.parametrize(
    "writes",
    [
        "type: set, config: {text: '{{ text }}!'}",
        "type: shout",
        "type: Shout",
        "input: '{{ text }}', modules: [{id: i, type: again, output_to_context: text}]",
    ],
)
async def test_a_row_keeps_its_result_when_a_fork_undoes_what_an_earlier_one_set(writes):
    module("shout")(lambda text: {"text": f"{text}!"})
    module("again")(lambda input_data: f"{input_data}!")

    @module
    class Shout(BaseModule):
        def execute(self):
            self.context["text"] += "!"

    flow = build(f"[{{id: a, type: set, next: b}}, {{id: b, {writes}}}]")
    first, other = "x" * 300, "z" * 300
    await flow.run_each([{"n": 1}, {"n": 2}], input={"text": first}, run_id="r", limit=1)
    await (await flow.runs.fork("r", "rows[0]/b", {"text": other}, new_run_id="f")).wait()
    rows = await (await flow.runs.fork("f", "rows[0]/a")).result()
    assert [row["text"] for row in rows] == [f"{first}!", f"{other}!"]


@pytest.mark.parametrize("length", [10, 300])
async def test_a_fork_leaves_a_nested_input_as_it_was_given_whatever_its_size(length):
    flow = build("""
        - {id: a, type: echo, input: "{{ text }}", next: g}
        - {id: g, input: "{{ a_output }}", modules: [{id: i, type: echo, output_to_context: got}]}
    """)
    await flow.run({"text": "a" * length}, run_id="r")
    forked = await (await flow.runs.fork("r", "g/i", {"a_output": "new"})).result()
    assert (forked["a_output"], forked["got"]) == ("new", "a" * length)


async def test_a_fork_of_a_lone_step_still_stores_changes():
    flow = build(LOOP.format("type: set, config: {text: '{{ text }}{{ said }}'}"))
    await flow.run({"n": TURNS}, run_id="first")
    forked = await flow.runs.fork("first", "say#1", {"n": 0, "text": "new"}, new_run_id="r")
    assert len((await forked.result())["text"]) == 3 + 1000 * TURNS
    assert await stored_bytes(flow) < 4000 * TURNS


async def test_a_fork_can_set_a_field_of_a_returned_model():
    module("ticket")(lambda: Ticket(title="old", body=1))
    flow = build("[{id: a, type: ticket, next: b}, {id: b, type: set}]")
    await flow.run(run_id="r")
    assert (await (await flow.runs.fork("r", "b", {"title": "new"})).result())["title"] == "new"


async def edited_and_retried(source):
    def write(letter, key, last):
        Path("p.yaml").write_text(f"""
            context: {{constant: {letter * 300}}}
            modules:
              - {{id: a, type: echo, input: {"y" * 400}, output_to_context: {key}, next: b}}
              - {{id: b, input: "{{{{ {source} }}}}", {COUNT}, next: c}}
              - {{id: c, type: {last}, retry: 0}}
        """)

    write("x", "made", "boom")
    flow = build(Path("p.yaml").read_text())
    with pytest.raises(RunFailed):
        await flow.run(run_id="r")
    write("z", "other", "echo")
    return await (await flow.runs.retry("r", pipeline="p.yaml")).result()


async def test_an_edit_may_change_a_constant_but_not_what_was_borrowed():
    assert (await edited_and_retried("constant"))["constant"] == "z" * 300
    with pytest.raises(InputError, match='node "b" has already been given "made"'):
        await edited_and_retried("made")


async def test_a_saved_run_with_each_kind_of_patch_still_opens():
    runs = build("[{id: a, type: echo}]").runs
    records = list(map(bytes.fromhex, SAVED.read_text().split()))
    await runs.store.commit([Commit(Lease("r"), records, ("p", "f"), "interrupted")])
    text = "a" * 300 + "b"
    expected = {"text": text, "list": [1, 2, 3], "got": {"text": text}}
    assert await (await runs.resume("r")).result() == expected
    events = History("r", await runs.store.read("r")).events()
    assert [event.format for event in events if type(event) is Resumed] == [FORMAT]
