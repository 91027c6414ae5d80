import pytest

from agentsandbox import (
    BaseModule,
    ModuleRegistry,
    module,
)
from agentsandbox.modules import registry
from tests.runtime.kit import run


def test_a_name_means_itself_or_else_its_highest_version():
    for name in "v2.scorer", "v10.scorer", "v9.1.scorer":
        module(name)(lambda: None)
    assert ModuleRegistry.resolve("scorer").name == "v10.scorer"
    module("scorer")(lambda: None)
    assert ModuleRegistry.resolve("scorer").name == "scorer"


async def test_get_module_gives_an_instance_or_a_key_error():
    @ModuleRegistry.register("scorer")
    class Scorer(BaseModule):
        async def execute(self, input_data=None):
            return input_data * self.config["weight"]

    module("add")(lambda input_data, more: input_data + more)
    assert await ModuleRegistry.get_module("scorer", {"weight": 2}).execute(3) == 6
    assert ModuleRegistry.get_module("add", {"more": 2}).execute(3) == 5
    with pytest.raises(KeyError, match="scorer"):
        ModuleRegistry.get_module("scorr", {})


async def test_a_users_module_may_take_a_builtins_name():
    module("set")(lambda: "mine")
    assert await run("[{id: a, type: set}]") == {"a_output": "mine"}


def test_installed_packages_add_modules_through_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "a_plugin.py").write_text("def greet():\n    return 'hi'")
    (info := tmp_path / "a_plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: a_plugin\nVersion: 1")
    (info / "entry_points.txt").write_text("[agentsandbox.modules]\ngreet = a_plugin:greet")
    monkeypatch.syspath_prepend(tmp_path)
    registry._load_plugins.cache_clear()
    assert ModuleRegistry.get_module("greet").execute() == "hi"
