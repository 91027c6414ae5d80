"""What the workers of these tests have. No scheduler imports it."""

import asyncio
import os
import signal
import time
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from pydantic import BaseModel, SecretStr

from agentsandbox import BaseModule, ModuleRegistry, PermanentError, Step, Usage, Wait, module


def note(marks: str, text: str) -> None:
    with Path(marks).open("a") as file:
        print(text, os.getpid(), file=file)


async def opened(gate: str) -> None:
    while gate and not Path(gate).exists():
        await asyncio.sleep(0.01)


@module
async def double(n: int) -> dict:
    return {"n": 2 * n}


@module
async def echo(input_data):
    return input_data


@module
async def nap(input_data, seconds: float):
    await asyncio.sleep(seconds)
    return input_data


@module
def label(code: str, count: int, tag: str) -> dict:
    return {"label": f"{tag}:{count}:{code}"}


@module
async def held(step: Step, marks: str, gate: str = "", name: str = "", final: bool = False):
    if final:
        await step.point_of_no_return()
    note(marks, f"start{name}")
    try:
        await opened(gate)
    except asyncio.CancelledError:
        note(marks, "cancelled")
        raise
    note(marks, f"end{name}")
    return {"pid": os.getpid(), "attempt": step.attempt}


@module
def stuck(step: Step, marks: str, gate: str):
    note(marks, "start")
    asyncio.run(opened(gate.format(attempt=step.attempt)))
    note(marks, "end")
    return {"pid": os.getpid()}


@module
async def blocking(marks: str, seconds: float):
    note(marks, "start")
    time.sleep(seconds)
    return "done"


@module
async def meet(step: Step, count: int):
    await step.resource(f"barrier {step.run_id}", lambda: [asyncio.Barrier(count)])[0].wait()
    return "met"


@module
def fatal(marks: str):
    note(marks, "start")
    os.kill(os.getpid(), signal.SIGKILL)


@module
def flaky(step: Step, until: int, permanent: bool = False):
    if step.attempt < until:
        raise (PermanentError if permanent else ValueError)(f"attempt {step.attempt}")
    return {"attempt": step.attempt, "key": step.key}


@module
async def talk(step: Step):
    for word in ("one", "two"):
        step.emit(word)
    step.log.warning("said %d words", 2)
    return {"trace": step.trace_headers}


@module
async def spell(step: Step):
    for letter in f"it is {step.secrets['WORKER_TOKEN']}, or {step.secrets['WORKER_TOKEN'][0]}":
        step.emit(letter)


class Login(BaseModel):
    user: str
    password: SecretStr


@module
async def log_in(input_data: Login):
    return {"user": input_data.user}


@module
async def sign(step: Step, token: SecretStr, give: bool = False):
    step.log.warning("using %s", token.get_secret_value())
    step.emit(token.get_secret_value())
    return {"signed": token.get_secret_value() if give else len(token.get_secret_value())}


@module
async def look_up(table: Mapping, input_data):
    return [table[input_data], id(table[input_data])]


@module
async def pay(step: Step, tokens: int):
    step.check_budget("model")
    step.spend(Usage("model", tokens, 0, 0.0))


@module
async def approve(what: str) -> Wait:
    return Wait(f"Approve {what}?", fields={"ok": "bool"})


@module(merge=False)
async def outside():
    return {"n": "forged"}


class Mood(Enum):
    GLAD = "glad"


@dataclass
class Tag:
    mood: Mood


class Verdict(BaseModel):
    score: float
    tags: list[Tag]


@module
async def mood_of(input_data: Verdict) -> dict:
    return {"mood": input_data.tags[0].mood.name}


@module
async def judge() -> Verdict:
    return Verdict(score=0.5, tags=[Tag(Mood.GLAD)])


@module("v1.scorer")
async def first_scorer():
    return "v1"


if os.environ.get("WITH_V2"):

    @module("v2.scorer")
    async def second_scorer():
        return "v2"


@ModuleRegistry.register("tally")
class Tally(BaseModule):
    async def execute(self, input_data=None):
        self.context["seen"].append(self.config["name"])
        self.context["size"] = len(self.context.get("big", ""))
        del self.context["old"]
        self.context["_next_target"] = "right"
        return {"given": input_data, "has": "nothing" in self.context}


@module
async def add(step: Step, total: int, amount: int, seconds: float, marks: str) -> dict:
    note(marks, f"{step.run_id}/{step.path}")
    await asyncio.sleep(seconds)
    return {"total": total * 3 + amount}
