"""`agent`. In a run it nests a pipeline that `runtime/agents` generates from its config."""

from typing import Any

from agentsandbox.errors import PermanentError
from agentsandbox.modules.base import BaseModule
from agentsandbox.modules.builtin.agent.config import AgentConfig
from agentsandbox.modules.registry import ModuleRegistry


@ModuleRegistry.register("agent", merge=False)
class Agent(BaseModule):
    """Let a model call tools, turn after turn, and give its answer."""

    config_model = AgentConfig

    async def execute(self, input_data: Any = None) -> None:
        raise PermanentError("An agent is made of steps. Run it as a node of a pipeline.")
