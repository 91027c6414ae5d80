import gc
import json
import math
from copy import deepcopy
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import ValidationError

from agentsandbox.definition import Goto, Rate, Retry, Settings, load, loading

TYPED = """\
version: 1.10
inputs: {zip: str, codes: "list[str]", price: decimal, since: date, notes: path, count: int}
context: {zip: 00501, codes: [01, true], price: 1.10, since: 2024-01-31, notes: n.txt, 007: 007}
modules:
  - id: 007
    type: router
    next: 1
    on_error: {goto: 1.0}
    config:
      rules: [{condition: x, target: [1, 1.0]}, {default: 007}]
      output_to_context: 01
  - {id: 1, type: x, config: {code: 0012}}
  - {id: 1.0, type: x}
"""


def one_node(**keys):
    return {"modules": [{"id": "a", "type": "x"} | keys]}


@pytest.mark.parametrize(
    ("key", "written", "normal"),
    [
        ("retry", 2, Retry(times=2)),
        ("retry", {"delay": "2m", "on": "OSError"}, Retry(delay=120, on=("OSError",))),
        ("retry", {"on": [KeyError]}, Retry(on=("KeyError",))),
        ("timeout", "500ms", 0.5),
        ("timeout", "1h30m", 5400),
        ("timeout", timedelta(days=1), 86400),
        ("timeout", "none", math.inf),
        ("timeout", None, math.inf),
        ("rate_limit", "20/min", Rate(count=20, period=60)),
        ("on_error", {"goto": "a"}, Goto(goto="a")),
        ("join", "any", 1),
        ("next", "a", ("a",)),
        ("next", None, ()),
        ("id", "获取 用户.v-2", "获取 用户.v-2"),
    ],
)
def test_short_forms_are_normalised(key, written, normal):
    assert getattr(load(one_node(**{key: written})).spec.modules[0], key) == normal


def test_derived_values():
    assert load(one_node(rate_limit="5/10s")).spec.modules[0].rate_limit.interval == 2
    assert load(one_node(retry={"delay": "2m"})).spec.modules[0].retry.max_delay == 120


def test_what_is_not_written_stays_unset():
    spec = load(one_node() | {"defaults": {"retry": 1}, "timeout": "none"}).spec
    assert (spec.name, spec.max_passes, spec.timeout) == ("pipeline", 100, None)
    assert spec.defaults == Settings(retry=Retry(times=1))
    assert spec.modules[0].retry is None and not spec.modules[0].has_input
    with pytest.raises(ValidationError):
        spec.name = "other"


def test_null_counts_as_an_input_and_as_an_output():
    spec = load(one_node(input=None) | {"output": None}).spec
    assert spec.modules[0].has_input and spec.has_output


def test_engine_keys_are_lifted_out_of_config_but_stay_in_the_data():
    source = one_node(config={"input_from_context": "k", "size": 1})
    definition = load(source)
    node = definition.spec.modules[0]
    assert (node.input_from_context, node.config) == ("k", {"size": 1})
    assert definition.data == source


def test_text_fields_keep_what_was_typed(write):
    spec = load(write(TYPED, "sub/triage.yaml")).spec
    router = spec.modules[0]
    assert (spec.name, spec.version, router.id, router.next) == ("triage", "1.10", "007", ("1",))
    assert (router.on_error.goto, router.output_to_context) == ("1.0", "01")
    assert router.config["rules"] == [
        {"condition": "x", "target": ["1", "1.0"]},
        {"default": "007"},
    ]
    assert spec.context == {
        "zip": "00501",
        "codes": ["01", "true"],
        "price": Decimal("1.10"),
        "since": date(2024, 1, 31),
        "notes": Path("sub/n.txt").resolve(),
        "007": 7,
    }


def test_stored_data_gives_the_same_spec(write):
    first = load(write(TYPED, "sub/triage.yaml"))
    again = load(json.loads(json.dumps(first.data)), file=first.file)
    assert again.spec == first.spec
    assert again.folder == first.folder == Path("sub").resolve()


def test_a_config_value_can_be_kept_as_typed(write):
    definition, where = load(write(TYPED)), ("modules", 1, "config", "code")
    assert definition.typed_text(where) == "0012"
    assert definition.typed_text(where[:-1]) is None
    assert load(definition.with_text([where]).data).spec.modules[1].config == {"code": "0012"}
    assert definition.spec.modules[1].config == {"code": 12}


def test_a_dict_is_copied_and_left_alone():
    source = one_node(id=5, config={"items": [1]})
    definition = load(source)
    source["modules"][0]["config"]["items"].append(2)
    assert definition.data == one_node(id="5", config={"items": [1]})
    assert source["modules"][0]["id"] == 5
    assert load(definition) is definition


def test_a_problem_has_the_line_of_the_deepest_part_that_exists(write):
    definition = load(write(TYPED, "sub/p.yaml"))
    assert str(definition.problem(("modules", 0, "next", 0), "bad.")) == "sub/p.yaml:7: bad."
    assert definition.problem(("modules", 2, "config", "x"), "bad.").line == 13
    assert str(load(one_node()).problem(("modules", 0), "bad.")) == "bad."


def test_json_has_lines_and_spellings(write):
    text = '{"version": 1.10,\n"modules": [\n{"id": "a", "type": "x"},\n{"id": "b",\n"type": "x"}]}'
    definition = load(write(text, "p.json"))
    assert definition.spec.version == "1.10"
    assert [definition.problem(("modules", n, "type"), "").line for n in (0, 1)] == [3, 5]


def test_all_problems_are_reported_in_file_order(write, problems):
    text = """\
    reducers: {k: apend}
    modules:
      - id: first
        type: x
        input: {{ x }} y
        timout: 5
        next: secnd
      - id: second
        type: x
        retry: {delay: soon}
      - {id: second, type: x}
    """
    found = problems(write(text))
    assert [problem.line for problem in found] == [1, 5, 6, 7, 10, 11]
    assert all(problem.remedy for problem in found)
    assert str(found[3]) == (
        'p.yaml:7: node "first" is followed by "secnd", but no node has that id.\n'
        '  Did you mean "second"?'
    )


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"nxt": "a"}, 'Did you mean "next"?'),
        ({"channel": "console"}, 'put it under "config"'),
        ({"depends_on": "a"}, "Edges point forwards"),
        ({"next": "END"}, "A branch ends at a node that leads nowhere"),
        ({"id": "a/b"}, "cannot be an id"),
        ({"id": ""}, "cannot be an id"),
        ({"id": None}, 'node 1 of the pipeline has no "id"'),
        ({"type": None}, 'neither "type" nor "modules"'),
        (one_node(), 'both "type" and "modules"'),
        (one_node() | {"type": None, "config": {"k": 1}}, "no module to read it"),
        ({"timeout": 0}, "timeout: none"),
        ({"timeout": True}, "not a duration"),
        ({"retry": "{{ n }}"}, "Templates are not rendered here"),
        ({"rate_limit": "0/s"}, "not a rate"),
        ({"on_error": "a"}, "{goto: id}"),
        ({"on_error": {}}, 'no "goto"'),
        ({"cancel_rest": True}, "join: any"),
        ({"cancel_rest": "yes", "join": 2}, "yes and no are text"),
        ({"as": "row"}, 'no "for_each"'),
        ({"as": "index", "for_each": []}, "position"),
        ({"max_passes": 3}, 'only for a node with "modules"'),
        ({"next": ["a", {}]}, '"next[1]"'),
        ({"output_to_context": "k", "config": {"output_to_context": "k"}}, "both in"),
        ({"cache": True}, "is not a duration"),
        ({"at_most_once": "yes"}, "neither true nor false"),
        ({"run_in": "cloud"}, "worker"),
    ],
)
def test_a_mistake_in_a_node_is_one_problem(problems, keys, words):
    (problem,) = problems(one_node(**keys))
    assert words in str(problem) and problem.remedy


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"modules": []}, "lists no nodes"),
        ({"modules": None}, 'no "modules"'),
        ({"modules": ["a"]}, "a mapping is needed"),
        ({"retry": 1}, 'under "defaults"'),
        ({"defaults": {"next": "a"}}, "Put it on a node"),
        ({"inputs": {"a": "string"}}, 'Did you mean "str"?'),
        ({"inputs": {"a": {"type": int, "default": "x"}}}, 'input "a" has "x" as "default"'),
        ({"inputs": {"a": {"choices": [1]}}, "context": {"a": 2}}, "not one of its choices"),
    ],
)
def test_a_mistake_at_the_top_is_one_problem(problems, keys, words):
    (problem,) = problems(one_node() | keys)
    assert words in str(problem) and problem.remedy


def test_what_is_no_pipeline_is_refused(write, problems):
    endless = one_node()
    endless["context"] = endless
    assert "contains itself" in str(problems(endless)[0])
    assert "a list" in str(problems(write("- id: a"))[0])
    assert "from_yaml" in str(problems("modules:\n- id: a")[0])
    assert "null" in str(problems(None)[0])


def test_the_data_of_a_definition_gives_that_definition_again(tmp_path):
    nodes = [
        {"id": "a", "type": "x", "next": "b"},
        {"id": "b", "type": "x", "next": ["c", "c", 4]},
        {"id": "c", "type": "x", "next": None},
        {"id": 4, "modules": [{"id": "in", "type": "x"}], "retry": 2, "rate_limit": "3/s"},
    ]
    first = load({"modules": nodes}, folder=tmp_path)
    again = loading.reload(deepcopy(first.data), None, tmp_path)
    assert (again.spec, again.data) == (first.spec, first.data)


@pytest.mark.parametrize(("frozen", "calls"), [(0, ["freeze", "unfreeze"]), (9, [])])
def test_one_large_load_is_aged_unless_the_application_has_frozen_objects(
    frozen, calls, monkeypatch
):
    made = []
    monkeypatch.setattr(loading, "_VERY_MANY", 100)
    monkeypatch.setattr(loading, "_have_aged", False)
    monkeypatch.setattr(gc, "get_freeze_count", lambda: frozen)
    for name in "freeze", "unfreeze":
        monkeypatch.setattr(gc, name, lambda name=name: made.append(name))
    for _ in range(2):
        load({"modules": [{"id": number, "type": "x"} for number in range(1000)]})
    assert (made, gc.isenabled()) == (calls, True)
