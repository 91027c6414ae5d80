import json
from pathlib import Path


def write(value, name):
    Path("p.yaml").write_text(
        f"name: {name}\nmodules:\n  - {{id: a, type: set, config: {{v: {value}}}}}\n"
    )


def test_push_diff_and_roll_back(remote):
    write(1, "pushed")
    unknown = remote("run", "p.yaml")
    assert unknown.exit_code == 2
    assert 'has no pipeline "pushed"' in unknown.stderr
    assert "agentsandbox pipelines push p.yaml --server" in unknown.stderr
    assert "Saved revision 1" in remote("pipelines", "push", "p.yaml").stderr
    assert "has this text already" in remote("pipelines", "push", "p.yaml").stderr
    assert remote("pipelines", "diff", "p.yaml").exit_code == 0
    assert json.loads(remote("run", "p.yaml").stdout) == {"v": 1}

    write(2, "pushed")
    differs = remote("run", "p.yaml")
    assert differs.exit_code == 2
    assert "differs from revision 1" in differs.stderr
    assert "agentsandbox run pushed --server" in differs.stderr
    diff = remote("pipelines", "diff", "p.yaml")
    assert diff.exit_code == 1
    assert "+  - {id: a, type: set, config: {v: 2}}" in diff.stdout
    assert remote("pipelines", "push", "p.yaml", "--based-on", "0").exit_code == 2
    assert "rollback pushed 1" in remote("pipelines", "push", "p.yaml").stderr
    assert (
        "-  - {id: a, type: set, config: {v: 1}}"
        in remote("pipelines", "diff", "pushed", "1").stdout
    )
    assert remote("pipelines", "show", "pushed").stdout == Path("p.yaml").read_text()

    assert "Saved revision 3" in remote("pipelines", "rollback", "pushed", "1").stderr
    assert json.loads(remote("run", "pushed").stdout) == {"v": 1}
    assert "a copy of 1" in remote("pipelines", "list").stdout
    assert len(json.loads(remote("pipelines", "list", "pushed", "--json").stdout)) == 3


def test_a_mistake_is_placed_in_the_file(remote):
    Path("p.yaml").write_text("name: wrong\nmodules:\n  - {id: a, type: sett}\n")
    refused = remote("pipelines", "push", "p.yaml")
    assert (refused.exit_code, refused.stderr[:9]) == (2, "p.yaml:3:")
    assert 'Did you mean "double"?' in remote("run", "doubel").stderr


def test_line_ends_make_no_difference(remote):
    Path("double.yaml").write_bytes(Path("double.yaml").read_bytes().replace(b"\n", b"\r\n"))
    assert remote("run", "double.yaml", "--set", "n=1").exit_code == 0
    assert "already" in remote("pipelines", "push", "double.yaml").stderr


def test_a_run_moves_only_to_its_own_pipeline_as_the_server_has_it(remote):
    write(1, "moved")
    remote("pipelines", "push", "p.yaml")
    remote("run", "moved", "--id", "moved")
    write(2, "moved")
    fork = ("fork", "moved", "--from", "a", "--pipeline")
    assert "differs from revision 1" in remote(*fork, "p.yaml").stderr
    assert "cannot move" in remote(*fork, "open").stderr
    remote("pipelines", "push", "p.yaml")
    assert json.loads(remote(*fork, "p.yaml").stdout) == {"v": 2}
    assert (
        "different definition"
        in remote("run", "p.yaml", "--id", "moved", "--input", "-", input="{}").stderr
    )
