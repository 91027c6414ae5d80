import json
from pathlib import Path

import pytest

from agentsandbox import ModuleRegistry, Orchestrator, RunWaiting, module

SERVICE = """
from dataclasses import dataclass
from pathlib import Path
from pydantic import BaseModel
from agentsandbox import module

Path(__file__).with_name("imported").touch()

@dataclass
class Label:
    name: str

class Verdict(BaseModel):
    label: Label

@module
async def classify(id: str):
    if id == "x" or (int(id) % 2 and not Path("healed").exists()):
        raise OSError(f"no user {id}" if int(id) > 600 else "HTTP 503")
    return Verdict(label=Label("fine"))
"""
TIMES = "\N{MULTIPLICATION SIGN}"


@pytest.fixture
def batch():
    Path("service.py").write_text(SERVICE)
    Path("p.yaml").write_text("""{imports: [service.py],
        modules: [{id: classify, type: classify, retry: {times: 3, delay: 0.001}}]}""")
    Path("rows.csv").write_text("id\n2\n7\n503\n9\n701\n703\n")
    return "run", "p.yaml", "--each", "rows.csv", "--id", "r"


def test_a_failed_batch_is_summed_up_by_cause_and_retried(cli, batch):
    said = cli(*batch).stderr
    assert f"  3 {TIMES} classify: HTTP 503 after 4 attempts (rows 2, 3, …)\n" in said
    assert f"  2 {TIMES} classify: no user <id> after 4 attempts (rows 5, 6)\n" in said
    assert "  agentsandbox retry r\n" in said
    assert "HTTP 503 after 4 attempts" in cli("retry", "r").stderr
    Path("healed").touch()
    assert cli("retry", "r", "--out", "o.csv").stdout == "6 rows: 6 succeeded. Written to o.csv\n"
    assert cli("show", "r", "--row", "2").stdout.count("(before a retry of the run)") == 8


def test_keys_name_the_rows_also_in_memory(cli, batch):
    assert "(keys 7, 503, …)" in cli(*batch[:4], "--key", "id", "--store", "memory://").stderr


def test_show_imports_nothing(cli, batch, spawn):
    cli(*batch)
    Path("imported").unlink()
    report = json.loads(spawn("show", "r", "--step", "classify", "--json").communicate()[0])
    assert report["steps"][0]["output"] == {"label": {"name": "fine"}}
    assert (report["incomplete"], Path("imported").exists()) == (None, False)


@pytest.mark.parametrize("command", ["show r --step", "fork r --from"])
def test_show_and_fork_name_steps_alike(cli, batch, command):
    cli(*batch, "--key", "id")
    for name in ("classify --row 1", "classify --key 2", "rows[0]/classify"):
        assert cli(*f"{command} {name}".split()).exit_code != 2
    for name, message in [
        ("rows[1]/classify --row 1", "is in row 2, not row 1"),
        ("classify --row 0", "counted from 1 to 6"),
        ("clasify", 'Did you mean "classify"'),
    ]:
        assert message in cli(*f"{command} {name}".split()).stderr


def test_a_fork_changes_a_value(cli):
    cli("run", "double.yaml", "--set", "n=1", "--id", "a")
    forked = json.loads(cli("fork", "a", "--from", "d", "--set", "n=4", "--json").stdout)
    assert forked["context"] == {"n": 4, "doubled": 8}
    assert "agentsandbox resume a\n" in cli("run", "double.yaml", "--set=n=2", "--id=a").stderr


def test_prune_spares_what_is_recent_or_unfinished(cli):
    Path("p.yaml").write_text("modules: [{id: a, type: human, config: {ask: Go}}]")
    cli("run", "p.yaml", "--id", "waits")
    cli("run", "open.yaml", "--id", "done")

    def listed(*words):
        return [each["run_id"] for each in json.loads(cli(*words, "--json").stdout)]

    assert cli("prune", "--older-than", "30").exit_code == 2
    assert listed("prune") == []
    assert listed("prune", "--older-than", "0", "--dry-run") == ["done"]
    assert cli("cancel", "done").exit_code == 1
    assert listed("prune", "--older-than", "0") == ["done"]
    assert cli("cancel", "waits").exit_code == 0
    assert listed("runs", "--status", "cancelled") == ["waits"]


def test_secrets_are_masked(cli, monkeypatch):
    monkeypatch.setenv("CLI_TOKEN", "hunter2-cli")
    Path("p.yaml").write_text("""modules: [{id: a, type: set, input: '{{ secrets.CLI_TOKEN }}',
        config: {t: '{{ secrets.CLI_TOKEN }}'}}]""")
    for words in ("run p.yaml --id r", "resume r --json", "show r", "show r --json"):
        output = cli(*words.split()).output
        assert ("hunter2" in output, "***" in output) == (False, True)


def test_fork_refuses_a_key_that_nothing_reads(cli):
    rule = "'{{ threshold + (bonus | default(0)) }}'"
    nodes = f"[{{id: s, type: set, config: {{bar: {rule}}}}}]"
    Path("p.yaml").write_text(f"{{context: {{threshold: 1}}, modules: {nodes}}}")
    cli("run", "p.yaml", "--id", "r")
    typo = cli("fork", "r", "--from", "s", "--set", "treshold=2")
    assert typo.exit_code == 2 and 'Did you mean "threshold"?' in typo.stderr
    assert len(json.loads(cli("runs", "--json").stdout)) == 1
    assert json.loads(cli("fork", "r", "--from", "s", "--set", "bonus=2").stdout)["bar"] == 3


def test_a_run_whose_modules_live_in_a_script_says_how_to_go_on(cli):
    module("logged")(lambda: None)
    nodes = [{"id": "w", "type": "human", "config": {"ask": "?"}, "next": "a"}]
    with pytest.raises(RunWaiting):
        Orchestrator({"modules": [*nodes, {"id": "a", "type": "logged"}]}).run_sync(run_id="r")
    ModuleRegistry._users.clear()
    said = cli("resume", "r").stderr
    assert "go on from that script" in said and "Did you mean" not in said
