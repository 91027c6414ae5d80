"""The served folder of the tests of the run views."""

STEPS = '''
import asyncio
from pathlib import Path

from agentsandbox import PermanentError, Step, Usage, module


async def opened(gate):
    while not Path(gate).exists():
        await asyncio.sleep(0.02)


@module
async def fetch(topic: str, step: Step) -> dict:
    step.log.warning("The archive is slow: %s", topic)
    await asyncio.sleep(0.03)
    if step.attempt == 1:
        raise ConnectionError("the archive did not answer")
    return {"sources": ["atlas", "gazette", "ledger"], "drafts": 0}


@module
async def read(input_data: str) -> int:
    await asyncio.sleep(0.01 * len(input_data))
    return len(input_data)


@module
async def draft(topic: str, drafts: int, step: Step) -> dict:
    await asyncio.sleep(0.04)
    step.spend(Usage("writer", input_tokens=700, output_tokens=300, cost=0.002))
    return {"drafts": drafts + 1, "text": f"Draft {drafts + 1} on {topic}"}


@module
async def speak(gate: str, step: Step) -> str:
    for word in ("First", "second", "third"):
        step.emit(f"{word} ")
        await opened(f"{gate}.{word}")
    return "Spoken"


@module
def needs_file(file: str) -> dict:
    if not Path(file).exists():
        raise PermanentError(f"{file} is missing")
    return {"found": True}


@module
async def paid(step: Step) -> None:
    step.check_budget()
    step.spend(Usage("writer", input_tokens=700, output_tokens=300, cost=0.002))


@module
def grade(review: str, stars: int) -> dict:
    if stars == 0:
        raise PermanentError("a review needs at least one star")
    return {"mood": "glad" if stars > 3 else "cross"}


@module
def find_order(order: str) -> dict:
    """Look an order up."""
    return {"order": order, "item": "Desk lamp", "paid": 80}


@module
def refund(order: str, amount: float) -> str:
    """Pay money back."""
    return f"Refunded {amount:g} for {order}."
'''

PIPELINES = {
    "article": """
inputs: {topic: str}
modules:
  - {id: fetch, type: fetch, input: "{{ topic }}", next: [read, outline]}
  - {id: read, type: read, for_each: "{{ sources }}", next: draft}
  - {id: outline, type: set, config: {parts: [lead, body]}, next: draft}
  - {id: draft, type: draft, next: judge}
  - id: judge
    type: router
    config:
      rules:
        - {condition: "drafts < 3", target: draft}
        - {condition: "drafts > 9", target: give_up}
        - default: publish
  - {id: publish, type: set, config: {title: "On {{ topic }}"}}
  - {id: give_up, type: logger}
""",
    "speech": "inputs: {gate: str}\nmodules: [{id: speak, type: speak}]",
    "fragile": "inputs: {file: str}\nmodules: [{id: load, type: needs_file}]",
    "costly": """
budget: {tokens: 2000}
modules: [{id: each, type: paid, for_each: [1, 2, 3], concurrency: 1}]
""",
    "patient": """
modules:
  - {id: ask, type: human, config: {ask: "Ship the order?", fields: {ship: bool}}}
  - {id: hear, type: wait, config: {signal: paid}}
""",
    "reviews": """
inputs: {review: str, stars: int}
modules:
  - {id: grade, type: grade, next: note}
  - {id: note, type: set, config: {reply: "Thanks for {{ stars }} stars"}}
""",
    "support": """
inputs: {message: str}
modules:
  - id: support
    type: agent
    config:
      base_url: MODEL_URL
      model: scripted
      system: You answer the customers of a shop.
      prompt: "{{ message }}"
      tools: [find_order, {type: refund, approve: amount > 50}]
""",
}


def served(model_url):
    return {"steps.py": STEPS} | {
        f"{name}.yaml": f"name: {name}\nimports: [steps.py]\n{text}".replace("MODEL_URL", model_url)
        for name, text in PIPELINES.items()
    }
