from decimal import Decimal

import pytest

from agentsandbox import (
    Orchestrator,
    PipelineError,
)
from tests.runtime.kit import build


@pytest.mark.parametrize(
    ("lines", "line", "words"),
    [
        ("type: loger", 3, ['"loger"', 'Did you mean "logger"?']),
        ("type: logger\nconfig:\n  mesage: hi", 5, ['"mesage"', 'Did you mean "message"?']),
        ("type: logger\nconfig:\n  level: loud", 5, ['"level" is "loud"', "'info'"]),
        (
            "type: nap\nconfig:\n  seconds: soon",
            5,
            ['"seconds" is "soon"', "number.", "leave it out"],
        ),
        ("type: logger\ninput: '{{ text | uper }}'", 4, ["uper", '"upper"']),
        ("type: logger\nconfig:\n  message: '{{ text'", 5, ["}}"]),
        ("type: router\nconfig:\n  rules:\n    - {condition: 'n >', target: a}", 6, ["n >"]),
        ("type: router\nconfig:\n  rules:\n    - {conditon: n, target: a}", 6, ['"condition"']),
        ("type: pipeline\nconfig:\n  file: gone.yaml", 5, ["gone.yaml"]),
        ("type: pipeline\nconfig:\n  definition: []", 4, ['needs "allow"']),
    ],
)
def test_a_mistake_is_reported_with_its_file_line_and_remedy(lines, line, words, tmp_path):
    file = tmp_path / "p.yaml"
    file.write_text("modules:\n  - id: a\n    " + lines.replace("\n", "\n    "))
    with pytest.raises(PipelineError) as raised:
        Orchestrator(file, "memory://")
    message = str(raised.value)
    assert f"p.yaml:{line}: " in message
    assert all(word in message for word in words)


def test_bad_config_and_a_mistake_in_the_data_are_reported_together():
    with pytest.raises(PipelineError) as raised:
        build("""
        inputs: {}
        modules:
          - {id: a, type: logger, config: {levle: info}}
          - {id: b, type: logger, when: nothing}
        """)
    assert ["levle" in str(raised.value), '"nothing"' in str(raised.value)] == [True, True]


async def test_a_run_whose_folder_has_moved_is_told_to_name_the_new_place(tmp_path):
    (old := tmp_path / "old").mkdir()
    nodes = "{id: a, type: human, config: {ask: Go}, next: b}, "
    nodes += "{id: b, type: write_file, config: {path: w.txt}}"
    (old / "p.yaml").write_text(f"modules: [{nodes}]")
    flow = Orchestrator(old / "p.yaml", "memory://")
    [question] = (await (await flow.start(run_id="r", wait=False)).wait()).questions
    new = old.rename(tmp_path / "new")

    await flow.runs.answer(question.id)
    with pytest.raises(PipelineError, match="--pipeline"):
        await flow.runs.carry_on("r")
    await (await flow.runs.resume("r", pipeline=new / "p.yaml")).result()
    assert (old.exists(), (new / "w.txt").exists()) == (False, True)


def test_nodes_share_a_binding_only_if_their_settings_are_exactly_alike():
    values = [1, True, 1.0, [1], (1,), Decimal(1), "1", 1]
    nodes = [{"id": f"n{at}", "type": "logger", "input": value} for at, value in enumerate(values)]
    flow = Orchestrator({"modules": nodes}, "memory://")
    bindings = [node.binding for node in flow.library.main.plan.nodes]
    assert [at for at, each in enumerate(bindings) if each is bindings[0]] == [0, 7]
    assert len(set(map(id, bindings))) == 7


def test_a_mistake_that_several_nodes_share_is_reported_for_each():
    nodes = [{"id": name, "type": "logger", "config": {"levle": "info"}} for name in "ab"]
    with pytest.raises(PipelineError) as raised:
        Orchestrator({"modules": nodes}, "memory://")
    assert [problem.cause[:8] for problem in raised.value.problems] == ['node "a"', 'node "b"']
