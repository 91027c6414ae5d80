"""Steps whose storage is measured. Their text is random, so that compression could not help."""

import os

from agentsandbox import BaseModule, ModuleRegistry, module


@ModuleRegistry.register("turn")
class Turn(BaseModule):
    async def execute(self, input_data=None):
        message, n = {"role": "user", "text": os.urandom(500).hex()}, self.context["n"] + 1
        if self.config["way"] == "edit":
            self.context["chat"].append(message)
            return {"n": n}
        if self.config["way"] == "one text":
            return {"n": n, "chat": (self.context["chat"] or "") + message["text"] + "\n"}
        earlier = self.context["chat"] if self.config["way"] == "whole list" else []
        return {"n": n, "chat": [*earlier, message]}


@module
async def count(n: int):
    return {"n": n + 1}


@module
async def large():
    return {"large": [os.urandom(500).hex() for _ in range(1000)]}


@module
async def same(input_data):
    return input_data
