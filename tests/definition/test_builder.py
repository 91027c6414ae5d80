from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentsandbox.definition import Pipeline, load
from agentsandbox.errors import PipelineError
from agentsandbox.modules.registry import ModuleRegistry


def test_edges_fan_out_and_in():
    pipeline = Pipeline()
    a, b, c, d, e, f = (pipeline.add("x", name) for name in "abcdef")
    a >> [b, c] >> [d, e] >> f
    [a, b] >> d
    edges = {node.id: "".join(node.next) for node in load(pipeline).spec.modules}
    assert edges == {"a": "bcd", "b": "de", "c": "de", "d": "f", "e": "f", "f": ""}


def test_the_builder_writes_what_a_file_would_hold():
    pipeline = Pipeline("p", inputs={"rows": list[str]})
    handler = pipeline.add("v2.alert", timeout=timedelta(minutes=1), retry={"on": OSError})
    each = pipeline.group("each", for_each="{{ rows }}", as_="row", on_error=handler)
    each.set(start=each.add("logger"))
    route = pipeline.router("route", match="all").rule("x > 1", [each]).default(handler)
    pipeline.start_at(route)
    rules = [{"condition": "x > 1", "target": ["each"]}, {"default": "alert"}]
    assert pipeline.to_dict() == {
        "name": "p",
        "inputs": {"rows": "list[str]"},
        "start": ["route"],
        "modules": [
            {"id": "alert", "type": "v2.alert", "timeout": 60, "retry": {"on": "OSError"}},
            {
                "id": "each",
                "for_each": "{{ rows }}",
                "as": "row",
                "on_error": {"goto": "alert"},
                "modules": [{"id": "logger", "type": "logger"}],
                "start": "logger",
            },
            {"id": "route", "type": "router", "config": {"match": "all", "rules": rules}},
        ],
    }
    assert load(Pipeline.from_yaml(pipeline.to_yaml())).spec == load(pipeline).spec


def test_a_function_is_added_by_its_registered_name():
    @ModuleRegistry.register("v3.shout")
    def anything(text: str):
        return text.upper()

    pipeline = Pipeline()
    pipeline.add(anything)
    assert pipeline.to_dict() == {"modules": [{"id": "shout", "type": "v3.shout"}]}


def test_mistakes_in_wiring_are_refused_where_they_are_made():
    pipeline = Pipeline()
    outer, inner = pipeline.add("logger"), pipeline.group("group").add("logger")
    with pytest.raises(PipelineError, match="already a node"):
        pipeline.add("logger")
    with pytest.raises(PipelineError, match="another group"):
        outer >> inner
    with pytest.raises(PipelineError, match="joins nodes"):
        outer >> "group"
    with pytest.raises(KeyError, match='mean "group"'):
        pipeline["gruop"]


def test_a_file_can_be_extended_and_keeps_its_place_and_spellings(write):
    text = "modules:\n  - {id: a, type: x, config: {code: 007, 问候: 你好}, next: b}\n"
    pipeline = Pipeline.from_yaml(write(text + "  - {id: b, type: x}\n", "sub/p.yaml"))
    pipeline["a"] >> pipeline.add("logger")
    definition = load(pipeline)
    assert definition.folder.name == "sub" and definition.spec.modules[0].next == ("b", "logger")
    assert "code: 007\n      问候: 你好\n" in pipeline.to_yaml()
    pipeline["a"].set(config={"code": 8})
    assert "code: 8\n" in pipeline.to_yaml()


def test_a_value_that_yaml_cannot_hold_is_refused_unless_inputs_types_it():
    pipeline = Pipeline(context={"since": date(2024, 1, 31)})
    pipeline.add("logger")
    with pytest.raises(PipelineError, match=r"context\.since"):
        pipeline.to_yaml()
    pipeline.set(inputs={"since": date})
    assert load(Pipeline.from_yaml(pipeline.to_yaml())).spec == load(pipeline).spec


TRICKY = [
    "007",
    "1e3",
    "0o7",
    "no",
    "null",
    "",
    "<<",
    "{{ x }}",
    "“引”",
    "a: b",
    " a\n\nb \n",
    "\x85",
]
TEXTS = st.sampled_from(TRICKY) | st.text() | st.text("a \n\t#:-'\"\ufeff\u2028")
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | TEXTS
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS | st.integers(), inner),
    max_leaves=8,
)


@settings(deadline=None)
@given(VALUES)
def test_any_plain_value_survives_yaml(value):
    data = {"modules": [{"id": "a", "type": "x", "input": value}]}
    text = Pipeline.from_dict(data).to_yaml()
    assert repr(Pipeline.from_yaml(text).to_dict()) == repr(data)
