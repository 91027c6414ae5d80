"""Schemas from strangers, and schemas with code."""

import json

import pytest
from pydantic import BaseModel, field_validator

from agentsandbox import PipelineError
from agentsandbox.definition.reply_models import MODEL
from agentsandbox.errors import ConfigError
from agentsandbox.modules.builtin.llm import Misfit, schema_of

ENDLESS, BAIT = "^(a|a)+$", "a" * 60 + "b"
DIALECT = {"$schema": "http://json-schema.org/draft-07/schema#"}
DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}


@pytest.mark.parametrize(
    ("schema", "data"),
    [
        ({"type": "string", "pattern": ENDLESS}, BAIT),
        ({"items": {**DIALECT, "pattern": ENDLESS}}, [BAIT]),
        (
            {"type": "object", "additionalProperties": False, "patternProperties": {ENDLESS: {}}},
            {BAIT: 1},
        ),
        ({"$ref": "#/$defs/d0", "$defs": DOUBLING | {"d60": {}}}, 1),
    ],
)
def test_a_check_that_would_never_end_is_a_misfit(schema, data):
    with pytest.raises(Misfit, match="took too long"):
        schema_of(schema).read(json.dumps(data))


@pytest.mark.parametrize(
    "pattern", ["(a{1000}){1000}", "(?x)(a{999}) {999}", "(" * 17 + "a" + ")+" * 17]
)
def test_a_pattern_that_would_fill_the_memory_is_not_compiled(pattern):
    with pytest.raises(ConfigError, match="too complex"):
        schema_of({"type": "string", "pattern": pattern}).read('"a"')


def test_patterns_mean_what_they_do_in_json_schema():
    parts = {"^n_": {"type": "integer"}, "^s_": {"pattern": "(?=b)b"}}
    closed = {"type": "object", "properties": {"id": {}}, "additionalProperties": False}
    schema = schema_of(closed | {"patternProperties": parts})

    assert schema.read('{"id": 1, "n_a": 2, "s_a": "abc"}')
    for text, cause in ('{"n_a": ""}', "integer"), ('{"s_a": "c"}', "match"), ('{"x": 1}', "'x'"):
        with pytest.raises(Misfit, match=cause):
            schema.read(text)


def at_most(limit):
    class Order(BaseModel):
        count: int

        @field_validator("count")
        @classmethod
        def _few(cls, count):
            if count > limit:
                raise ValueError(f"we have only {limit}")
            return abs(count)

    return Order


async def test_a_pydantic_model_runs_its_own_validators(script, asking):
    model = script({"count": 9}, {"count": -2})
    ask = asking(model, schema=at_most(3))
    asking(model, schema=at_most(100))

    assert await ask.run() == {"ask_output": {"count": 2}}
    assert "we have only 3" in model.requests[1].messages[-1]["content"]
    assert MODEL not in json.dumps(model.requests[0].body)


def test_only_a_model_that_was_given_as_a_schema_can_be_named(script, asking):
    with pytest.raises(PipelineError, match="needs the validators"):
        asking(script(), schema={"type": "object", MODEL: "pydantic.main.BaseModel"})
