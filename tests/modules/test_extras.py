"""A missing extra is said before the run, with a command that works after any kind of install."""

import pytest

from agentsandbox import Orchestrator, PipelineError
from agentsandbox.errors import needs_extra


@pytest.fixture(autouse=True)
def no_extras(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("agentsandbox.modules.builtin.extras._is_installed", lambda name: False)


def run(kind, config):
    node = {"id": "a", "type": kind, "input": "good", "config": config}
    pipeline = {"context": {"day": "a", "kind": "text", "model": "light"}, "modules": [node]}
    return Orchestrator(pipeline, "memory://").run()


@pytest.mark.parametrize(
    ("kind", "config", "extra"),
    [
        ("read_file", {"path": "a.XLSX"}, "xlsx"),
        ("read_file", {"path": "a.dat", "format": "xlsx"}, "xlsx"),
        ("write_file", {"path": "{{ day }}.xlsx"}, "xlsx"),
        ("data_fetcher", {"file": "a.xlsx"}, "xlsx"),
        ("sentiment_analysis", {"model": "bert-base"}, "transformers"),
    ],
)
async def test_it_is_said_before_any_step(kind, config, extra):
    with pytest.raises(PipelineError, match=f'node "a": .* the "{extra}" extra'):
        await run(kind, config)


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("write_file", {"path": "a.xlsx", "format": "{{ kind }}"}),
        ("write_file", {"path": "{{ day }}"}),
        ("sentiment_analysis", {}),
        ("sentiment_analysis", {"model": "{{ model }}"}),
    ],
)
async def test_a_node_that_may_need_none_runs(kind, config):
    assert (await run(kind, config)).keys() & {"a_output", "sentiment_score"}


def test_the_remedy_names_the_libraries_that_the_installed_package_asks_for(tmp_path, monkeypatch):
    (info := tmp_path / "agentsandbox-9.dist-info").mkdir()
    (info / "METADATA").write_text(
        "Name: agentsandbox\n"
        "Requires-Dist: click>=8\n"
        "Requires-Dist: psycopg[binary]>=3; extra == 'sql'\n"
        "Requires-Dist: sqlalchemy>=2; extra == 'sql'\n"
        "Requires-Dist: openpyxl>=3; extra == 'xlsx'\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert needs_extra("It", "sql").endswith('pip install "psycopg[binary]>=3" "sqlalchemy>=2"')
