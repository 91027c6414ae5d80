from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Literal

import pytest
from jsonschema import Draft7Validator
from pydantic import BaseModel

from agentsandbox.definition import (
    InputSpec,
    NodeSpec,
    PipelineSpec,
    Retry,
    Settings,
    json_schema,
    load,
)
from agentsandbox.definition.model import keys_of
from agentsandbox.definition.options import GroupOptions, PipelineOptions, RetryOptions
from agentsandbox.errors import PipelineError

ODD_VALUES = [None, True, 0, -1, 2.5, "", "a", "5m", "1/s", "any", [], ["a"], [[]], {}, {1: 2}]


class Limit(BaseModel, extra="forbid"):
    size: int


class Config(BaseModel, extra="forbid"):
    channel: Literal["console", "file"]
    label: str = ""
    limits: list[Limit] = []


VALIDATOR = Draft7Validator(json_schema({"notify": Config.model_json_schema()}))


def one_node(**keys):
    return {"modules": [{"id": "a", "type": "notify"} | keys]}


def test_the_schema_is_valid_and_describes_every_key():
    for schema in (json_schema(), VALIDATOR.schema):
        Draft7Validator.check_schema(schema)
        keys = [*schema["properties"].values(), *schema["$defs"]["node"]["properties"].values()]
        assert all(key["description"] for key in keys)


@pytest.mark.parametrize(
    "config",
    [
        {"channel": "file", "label": 7, "output_to_context": "k"},
        {"channel": "{{ where }}", "limits": "{{ limits }}"},
        {"limits": [{"size": "{{ n }}"}, "{{ other }}"]},
    ],
)
def test_any_config_value_may_be_a_template(config):
    assert VALIDATOR.is_valid(one_node(config=config))


@pytest.mark.parametrize(
    "keys",
    [
        {"config": {"channel": "pigeon"}},
        {"config": {"chanel": "file"}},
        {"config": {"limits": [{"size": "big"}]}},
        {"nxt": "a"},
        {"timeout": "soon"},
        {"retry": {"tmes": 1}},
        {"as": "row"},
        {"type": None, "modules": [{"id": "b"}]},
    ],
)
def test_mistakes_are_invalid(keys):
    assert not VALIDATOR.is_valid(one_node(**keys))


def test_a_config_schema_applies_only_to_its_type():
    assert VALIDATOR.is_valid(one_node(type="other", config={"anything": 1}))


def test_any_value_under_any_key_is_refused_in_words_or_fits_the_schema():
    validator, loaded = Draft7Validator(json_schema()), []
    for value in ODD_VALUES:
        sources = [
            *(one_node(**{key: value}) for key in keys_of(NodeSpec)),
            *(one_node(retry={key: value}) for key in keys_of(Retry)),
            *(one_node() | {key: value} for key in keys_of(PipelineSpec)),
            *(one_node() | {"defaults": {key: value}} for key in keys_of(Settings)),
            *(one_node() | {"inputs": {"k": {key: value}}} for key in keys_of(InputSpec)),
        ]
        for source in sources:
            with suppress(PipelineError):
                loaded.append(load(source).data)
    assert len(loaded) > 100
    assert [data for data in loaded if not validator.is_valid(data)] == []


def test_the_builder_offers_every_key():
    assert {*GroupOptions.__annotations__, "id", "type", "modules"} == {
        field.name for field in fields(NodeSpec)
    }
    assert {*PipelineOptions.__annotations__, "name", "modules"} == set(PipelineSpec.model_fields)
    assert set(RetryOptions.__annotations__) == set(Retry.model_fields)


def test_the_reference_lists_every_key():
    page = (Path(__file__).parents[2] / "docs/reference/keys.md").read_text(encoding="utf-8")
    keys = [key for model in (PipelineSpec, NodeSpec, Retry, InputSpec) for key in keys_of(model)]
    assert [key for key in keys if f"`{key}`" not in page] == []
