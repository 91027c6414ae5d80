import pytest

from agentsandbox import (
    Orchestrator,
    PipelineError,
)


def project(folder, body, entry="steps.py"):
    folder.mkdir(exist_ok=True)
    (folder / "steps.py").write_text(f"from agentsandbox import module\n{body}")
    (folder / "p.yaml").write_text(f"imports: [{entry}]\nmodules: [{{id: a, type: mine}}]")
    return Orchestrator(folder / "p.yaml", "memory://")


async def test_two_projects_keep_their_own_modules_and_an_edit_is_seen(tmp_path):
    versions = [("x", 1), ("y", 2), ("x", 1), ("x", 3)]
    pipelines = [project(tmp_path / name, f"module('mine')(lambda: {n})") for name, n in versions]
    assert [(await each.run())["a_output"] for each in pipelines] == [1, 2, 1, 3]


@pytest.mark.parametrize(
    ("body", "entry", "words"),
    [
        ("1 / 0", "steps.py", ["ZeroDivisionError", "line 2"]),
        ("def (", "steps.py", ["SyntaxError", "line 2"]),
        ("", "step.py", ['Did you mean "steps.py"?']),
        ("", "not_installed", ["Install it"]),
    ],
)
def test_a_failing_import_says_where_and_why(body, entry, words, tmp_path):
    with pytest.raises(PipelineError, match=r"p\.yaml:1: ") as raised:
        project(tmp_path, body, entry)
    assert all(word in str(raised.value) for word in words)
