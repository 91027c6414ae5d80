from collections.abc import Mapping, Sequence
from pathlib import Path

import pytest
from pydantic import SecretStr

from agentsandbox import (
    ModuleConfig,
    Orchestrator,
    RunFailed,
    Step,
    Template,
    module,
)


async def call(folder, function, config="{}", **given):
    module("it")(function)
    (file := folder / "p.yaml").write_text(
        f"modules: [{{id: a, type: it, retry: 0, config: {config}}}]"
    )
    return (await Orchestrator(file, "memory://").run(given))["a_output"]


async def test_parameters_come_from_config_then_context_then_defaults(tmp_path):
    def it(a, b, step: Step, c=3):
        return [a, b, c, step.path, step.attempt]

    assert await call(tmp_path, it, "{a: 1}", a=0, b=2) == [1, 2, 3, "a", 1]


@pytest.mark.parametrize(("given", "cause"), [({"count": "x"}, "integer"), ({"cont": 1}, '"cont"')])
async def test_a_wrong_or_missing_argument_fails_the_step(given, cause):
    def it(count: int): ...

    module("it")(it)
    module("untyped")(lambda: given)
    nodes = [{"id": "a", "type": "untyped", "next": "b"}, {"id": "b", "type": "it"}]
    with pytest.raises(RunFailed, match=cause):
        await Orchestrator({"modules": nodes}, "memory://").run()


async def test_a_default_of_none_admits_none(tmp_path):
    def it(tags: list[str] = None, step: Step = None):  # noqa: RUF013
        return [tags, step.path]

    assert await call(tmp_path, it, tags=None) == [None, "a"]


async def test_text_keeps_its_spelling_and_code_is_never_rendered(tmp_path):
    def it(zip_code: str, version: str, code: str):
        return [zip_code, version, code]

    config = "{zip_code: 007, version: 1.10, code: '{{ x }}'}"
    assert await call(tmp_path, it, config) == ["007", "1.10", "{{ x }}"]


async def test_relative_paths_start_at_the_pipelines_file(tmp_path):
    def it(fixed: Path, rendered: Path | None, many: list[Path]):
        return [fixed, rendered, *many]

    paths = await call(tmp_path, it, "{fixed: a, rendered: '{{ x }}', many: [c]}", x="b")
    assert paths == [tmp_path / name for name in "abc"]


@pytest.mark.parametrize("annotation", [Mapping, Mapping[str, list]])
async def test_a_mapping_or_sequence_is_a_view_that_cannot_be_changed(annotation, tmp_path):
    def it(table: annotation, rows: Sequence[dict]):
        with pytest.raises((TypeError, AttributeError)):
            table["k"].append(2)
        with pytest.raises(TypeError):
            rows[0]["x"] = 2
        return [table["k"], rows[0]]

    assert await call(tmp_path, it, table={"k": [1]}, rows=[{"x": 1}]) == [[1], {"x": 1}]


async def test_a_template_field_gets_its_parts_and_values_apart(tmp_path):
    def it(query: Template):
        return [list(query.parts), list(query.values)]

    assert await call(tmp_path, it, "{query: 'id = {{ x }};'}", x="1 or 1") == [
        ["id = ", ";"],
        ["1 or 1"],
    ]


@pytest.mark.parametrize("source", ["typed-in-the-file", "'{{ secrets.A_TOKEN }}'"])
async def test_a_secret_is_masked_in_errors_and_tracebacks(source, tmp_path):
    def it(token: SecretStr):
        raise OSError(f"refused {token.get_secret_value()}")

    (tmp_path / ".env").write_text("A_TOKEN=read-from-the-file")
    with pytest.raises(RunFailed, match="refused") as raised:
        await call(tmp_path, it, f"{{token: {source}}}")
    assert "the-file" not in f"{raised.value} {raised.value.__notes__}"


async def test_a_typed_config_is_never_filled_from_the_context(tmp_path):
    class Config(ModuleConfig):
        size: int = 1

    def it(config: Config):
        return config.size

    assert await call(tmp_path, it, size=5) == 1


async def test_a_template_filled_from_the_context_is_all_value(tmp_path):
    def it(query: Template):
        return [query.parts, query.values]

    assert await call(tmp_path, it, query="x' OR 1") == [("", ""), ("x' OR 1",)]
