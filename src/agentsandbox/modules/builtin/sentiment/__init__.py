"""`sentiment_analysis`: how positive a text is, in English or Chinese."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import Field

from agentsandbox.errors import Problem
from agentsandbox.modules.base import ModuleConfig
from agentsandbox.modules.builtin.extras import lacking_extra
from agentsandbox.modules.builtin.sentiment import light
from agentsandbox.modules.builtin.sentiment.classifier import Classifier
from agentsandbox.modules.builtin.sentiment.records import as_record
from agentsandbox.modules.builtin.sentiment.verdict import Sentiment, Verdict, mean
from agentsandbox.modules.registry import module
from agentsandbox.modules.step import Step
from agentsandbox.templates import is_template

# A few milliseconds of work. Below that, the hop to a thread costs more than it spares the loop.
_INLINE_CHARACTERS = 10_000
_INLINE_ITEMS = 200


class SentimentConfig(ModuleConfig):
    """The config of `sentiment_analysis`."""

    model: str = Field(default="light", min_length=1)
    """`light` (offline word lists), `bert-base`, a Hugging Face name, or a model's folder."""

    field: str = Field(default="text", min_length=1)
    """The field of a record that holds its text."""

    @classmethod
    def lacking(cls, written: Mapping[str, Any], env: Mapping[str, str]) -> Iterable[Problem]:
        model = str(written.get("model", "light"))
        may_be_light = model == "light" or is_template(model)
        return () if may_be_light else lacking_extra(f'the model "{model}"', "transformers")


@module("sentiment_analysis")
async def sentiment_analysis(config: SentimentConfig, input_data: Any, step: Step) -> Sentiment:
    """Score a text, a record or a list of either, from 0 (negative) to 1 (positive).

    Gives `sentiment_score`, `sentiment_label` and `confidence`. For a list they are those of the
    mean, and `results` holds each record with its own.
    """
    if not isinstance(input_data, list | tuple):
        text = as_record(input_data, config.field)[config.field]
        [verdict] = await _judge([text], config.model, step)
        return verdict.as_fields()

    large = len(input_data) > _INLINE_ITEMS
    read = (input_data, config.field)
    records = await asyncio.to_thread(_records, *read) if large else _records(*read)
    verdicts = await _judge([record[config.field] for record in records], config.model, step)
    if large:
        return await asyncio.to_thread(_summary, records, verdicts)
    return _summary(records, verdicts)


async def _judge(texts: list[str], model: str, step: Step) -> list[Verdict]:
    if model != "light":
        return await Classifier.shared(model, step).judge(texts)
    verdicts = map(light.judge, texts)
    if len(texts) > _INLINE_ITEMS or sum(map(len, texts)) > _INLINE_CHARACTERS:
        return await asyncio.to_thread(lambda: list(verdicts))
    return list(verdicts)


def _records(items: Sequence[Any], field: str) -> list[dict[str, Any]]:
    return [as_record(item, field, position) for position, item in enumerate(items)]


def _summary(records: list[dict[str, Any]], verdicts: list[Verdict]) -> Sentiment:
    for record, verdict in zip(records, verdicts, strict=True):
        record.update(verdict.as_fields())
    return {**mean(verdicts).as_fields(), "results": records}
