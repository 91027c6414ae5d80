import json
import shlex
from pathlib import Path

import pytest

PAY = """\
from agentsandbox import Step, Usage, module

@module
async def pay(step: Step):
    step.check_budget()
    step.spend(Usage("m", 700, 300, 0.002))
"""


@pytest.fixture(autouse=True)
def pipeline(project):
    Path("pay.py").write_text(PAY)
    Path("pay.yaml").write_text(
        "{imports: [pay.py], budget: {cost: 0.002},"
        " modules: [{id: a, type: pay, next: b}, {id: b, type: pay}]}"
    )


@pytest.mark.parametrize("command", ["resume", "retry"])
def test_the_ending_says_what_to_type(cli, command):
    stop = cli("run", "pay.yaml", "--id", "r")
    assert stop.exit_code == 1
    assert "b: the run's budget is spent: a cost of 0.002 of 0.002" in stop.stderr
    hint = stop.stderr.splitlines()[-1]
    assert hint == "  agentsandbox resume r --budget cost=0.004"
    assert hint in cli("show", "r").stderr
    done = cli(command, *shlex.split(hint)[2:])
    assert (done.exit_code, "2,000 tokens, cost 0.004)" in done.stderr) == (0, True)


def test_show_and_profile_give_tokens_and_cost(cli):
    cli("run", "pay.yaml", "--id", "r")
    ended = json.loads(cli("resume", "r", "--budget", "cost=none", "--json").stdout)
    assert ended["spent"]["tokens"] == 2000
    assert "  spent: 1,000 tokens, cost 0.002 (1 call; 700 in, 300 out)" in cli("show", "r").stdout
    assert json.loads(cli("show", "r", "--json").stdout)["steps"][0]["spent"]["cost"] == 0.002
    assert json.loads(cli("profile", "r", "--json").stdout)["spent"] == ended["spent"]
    total = "Spent 2,000 tokens, cost 0.004 (2 calls; 1,400 in, 600 out)"
    for which in (["r"], ["--pipeline", "pay"]):
        assert total in cli("profile", *which, "--html", "p.html").stdout
        assert total in Path("p.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("text", ["5", "tokens=1,000", "tokens=lots", "token=5", "cost=-1"])
def test_a_budget_that_makes_no_sense_leaves_the_run_as_it_was(cli, text):
    cli("run", "pay.yaml", "--id", "r")
    assert cli("resume", "r", "--budget", text).exit_code == 2
    assert json.loads(cli("show", "r", "--json").stdout)["status"] == "partial"


def test_every_listing_says_that_the_budget_stopped_it(cli):
    Path("rows.csv").write_text("n\n1\n2\n")
    limited = ["run", "pay.yaml", "--id", "limited", "--each", "rows.csv", "--limit", "1"]
    Path("pay.yaml").write_text((paid := Path("pay.yaml").read_text()).replace("0.002", "9"))
    cli(*limited)
    Path("pay.yaml").write_text(paid)
    assert json.loads(cli("run", "pay.yaml", "--id", "r", "--json").stdout)["over_budget"] is True
    assert json.loads(cli("show", "r", "--json").stdout)["over_budget"] is True
    assert "partial, stopped by its budget" in cli("show", "r").stdout
    assert cli("runs").stdout.count("partial (over budget)") == 1
    listed = json.loads(cli("runs", "--json").stdout)
    assert [(it["status"], "over_budget" in it) for it in listed] == [
        ("partial", True),
        ("partial", False),
    ]
