import json
from pathlib import Path

from agentsandbox.testing import ScriptedModel


def test_conversations_are_pruned_only_when_asked_for(cli, project):
    with ScriptedModel(lambda request: "Hi") as model:
        config = {"base_url": model.url, "model": "m", "prompt": "Hi", "conversation": "{{ who }}"}
        nodes = [{"id": "a", "type": "agent", "config": config}]
        Path("chat.json").write_text(json.dumps({"modules": nodes}))
        for who in "7", "8":
            cli("run", "chat.json", "--set", f"who={who}")

    assert "2 finished runs" in cli("prune", "--older-than", "0").stderr
    assert "Deleted 0 conversations" in cli("prune", "--conversations").stderr
    assert cli("prune", "--conversation", "7").exit_code == 2
    assert "Deleted 1 " in cli("prune", "--conversation", "7", "--name", "chat").stderr
    [last] = json.loads(cli("prune", "--conversations", "--older-than", "0", "--json").stdout)
    assert last["pipeline"] == "chat"
