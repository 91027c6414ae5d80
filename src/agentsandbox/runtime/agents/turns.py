"""The steps between two calls of the model. The runner takes them at once, with no commit."""

from collections.abc import Mapping
from typing import Any

from agentsandbox.engine.steps import LiveStep, Loop
from agentsandbox.errors import PermanentError
from agentsandbox.modules.builtin.agent.calls import Call, Offer, as_text, calls_in, told
from agentsandbox.modules.builtin.agent.keys import (
    EDITED,
    MESSAGES,
    OFFERS,
    OUTCOMES,
    PLACE,
    REFUSAL,
    REPAIRS,
    RESULT,
)
from agentsandbox.modules.builtin.llm import Message, Misfit, correction, schema_of
from agentsandbox.runtime.agents.viewing import InnerBinding


class Turns:
    model: InnerBinding
    """The binding of the model's node, whose config has the agent's limits."""

    def __init__(self, offers: Mapping[str, Offer]) -> None:
        self._offers = offers

    def offers(self, step: LiveStep) -> Mapping[str, Offer]:
        listed = step.get(OFFERS)
        return {**self._offers, **{it["name"]: it for it in listed}} if listed else self._offers

    def choose(self, step: LiveStep) -> list[str]:
        if not isinstance(reply := step.get(MESSAGES)[-1], dict):
            raise PermanentError('the model is mocked with no message. Script it under "replies".')
        if reply.get("tool_calls"):
            return ["tools"]
        if self._misfit(step):
            return ["correct"]
        return ["save"] if "save" in step.node.routes else []

    def calls(self, step: LiveStep) -> list[Call]:
        self._need_another_turn(step, "the model still calls tools")
        return calls_in(step.get(MESSAGES)[-1], self.offers(step))

    def results(self, step: LiveStep) -> dict[str, list[Message]]:
        calls = step.get(MESSAGES)[-1]["tool_calls"]
        limit = self.model.setting("max_result_chars", step)
        pairs = zip(calls, step.get(OUTCOMES), strict=True)
        return {MESSAGES: [told(call, _text(outcome), limit) for call, outcome in pairs]}

    def correct(self, step: LiveStep) -> dict[str, Any]:
        misfit = self._misfit(step) or Misfit("the schema has been changed")
        cause = f"the model's answer does not fit the schema: {misfit}"
        self._need_another_turn(step, cause)
        if (repairs := step.get(REPAIRS)) >= self.model.setting("max_repairs", step):
            raise PermanentError(f'{cause}. Make the prompt clearer, or raise "max_repairs".')
        return {MESSAGES: [correction(misfit)], REPAIRS: repairs + 1}

    def said(self, step: LiveStep) -> dict[str, Any]:
        name, number, first = step.get(PLACE) or (None, 0, 0)
        return {"said": step.get(MESSAGES)[first:], "name": name, "number": number}

    def answer(self, message: Message, schema: Any) -> Any:
        """Raises `Misfit`."""
        text = message.get("content") or ""
        return text if schema is None else schema_of(schema).read(text)

    def _misfit(self, step: LiveStep) -> Misfit | None:
        try:
            self.answer(step.get(MESSAGES)[-1], self.model.setting("schema", step))
        except Misfit as misfit:
            return misfit
        return None

    def _need_another_turn(self, step: LiveStep, cause: str) -> None:
        if (turns := _passes(step)) >= self.model.setting("max_turns", step):
            raise PermanentError(
                f'after {turns} turns, {cause}. Make the task smaller, or raise "max_turns".'
            )


def _passes(step: LiveStep) -> int:
    loop = step.frame.owner
    assert isinstance(loop, Loop)
    return loop.passes


def _text(outcome: Mapping[str, Any]) -> str:
    if REFUSAL in outcome:
        text = as_text(outcome[REFUSAL])
    else:
        text = "Done." if outcome.get(RESULT) is None else as_text(outcome[RESULT])
    if EDITED in outcome:
        return f"A person changed the arguments to {as_text(outcome[EDITED])}.\n{text}"
    return text
