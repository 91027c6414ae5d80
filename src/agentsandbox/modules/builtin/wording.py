"""The text that a person reads: made from a step's input, escaped, and cut to size."""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from agentsandbox.tables.cells import as_text
from agentsandbox.templates import Template
from agentsandbox.templates.text import to_text
from agentsandbox.values import to_json

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_SENTIMENT = {"sentiment_score", "sentiment_label", "confidence"}
_CUT = "… (cut to fit)"


def gist(value: Any) -> str:
    """A record's `text`, else all of the value."""
    text = value.get("text") if isinstance(value, Mapping) else getattr(value, "text", None)
    return text if isinstance(text, str) and text.strip() else as_text(value)


def rendered(written: Any) -> Any:
    """A config value as it would be, had its field not been typed as a `Template`."""
    if not isinstance(written, Template):
        return written
    return written.values[0] if written.parts == ("", "") else str(written)


def wording(written: Any) -> Template:
    """A config value with text for its values. Only a template's own parts are the author's."""
    if not isinstance(written, Template) or written.parts == ("", ""):
        return quoted(readable(rendered(written)))
    values = (
        readable(value) if isinstance(value, Mapping | list | tuple) else to_text(value)
        for value in written.values
    )
    return Template(tuple(map(_encodable, written.parts)), tuple(map(_encodable, values)))


def quoted(text: str) -> Template:
    """Text of which nothing is markup."""
    return Template(("", ""), (_encodable(text),))


def readable(value: Any) -> str:
    """Any value as lines for a person, of which the first can serve as a title."""
    plain = value if isinstance(value, str) else to_json(value)
    if isinstance(plain, list):
        if not any(isinstance(item, dict) for item in plain):
            return ", ".join(map(as_text, plain))
        return "\n".join([_counted(plain), *(f"• {_line(item)}" for item in plain)])
    if not isinstance(plain, dict):
        return as_text(plain)
    if plain.keys() >= _SENTIMENT and plain.keys() <= {*_SENTIMENT, "results"}:
        return _verdict(plain)
    text, rest = _text_and_rest(plain)
    return "\n".join([text, *rest] if text else [", ".join(rest)])


def headline(text: str) -> str:
    """The first line that holds anything."""
    return next((line for line in text.splitlines() if line.strip()), "")


def single_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


def fitted(
    text: Template, limit: int, size: Callable[[str], int], escape: Callable[[str], str] = str
) -> str:
    """The text with its values escaped, and cut with a note if its `size` is over the limit.

    The longest value gives way, which keeps what the author wrote after it: a mention, a link, or
    a bot's keyword. It is cut before it is escaped, so that no escape is left in halves.
    """

    def fits(candidate: str) -> bool:
        return len(candidate) <= limit and size(candidate) <= limit

    if fits(whole := text.join(escape)):
        return whole
    for shorten in (_with_longest_cut, _with_end_cut) if text.values else (_with_end_cut,):
        too_many = bisect_right(
            range(limit), False, key=lambda kept: not fits(shorten(text, kept).join(escape))
        )
        if too_many:
            break
    return shorten(text, too_many - 1).join(escape)


def utf8_size(text: str) -> int:
    return len(text.encode())


def utf16_size(text: str) -> int:
    """The length as Java and JavaScript count it, for which an emoji is two characters."""
    return len(text.encode("utf-16-le")) // 2


def _with_longest_cut(text: Template, kept: int) -> Template:
    values = list(text.values)
    longest = values.index(max(values, key=len))
    values[longest] = values[longest][:kept] + _CUT
    return Template(text.parts, tuple(values))


def _with_end_cut(text: Template, kept: int) -> Template:
    parts, values = [], []
    for part, value in zip(text.parts, (*text.values, ""), strict=True):
        parts.append(part[:kept])
        kept = max(kept - len(part), 0)
        values.append(value[:kept])
        if (kept := kept - len(value)) <= 0:
            break
    return Template((*parts, _CUT), tuple(values))


def _verdict(result: dict[str, Any]) -> str:
    """The result of `sentiment_analysis`, led by the record that most bears it out."""
    label, records = result["sentiment_label"], result.get("results")
    head = f"{str(label).capitalize()} sentiment (score {result['sentiment_score']})"
    if not isinstance(records, list) or not records:
        return head
    if not all(_is_scored(record) for record in records):
        return f"{head}\n{readable(records)}"
    records = sorted(records, key=lambda it: it["sentiment_score"], reverse=label == "positive")
    lead, rest = _text_and_rest({k: v for k, v in records[0].items() if k not in _SENTIMENT})
    title = f"{head} in {_counted(records)}: {single_line(lead or ', '.join(rest))}"
    return "\n".join([title, *(f"• {_line(record)}" for record in records)])


def _is_scored(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("sentiment_score"), int | float)


def _counted(items: Sequence[Any]) -> str:
    return "1 record" if len(items) == 1 else f"{len(items)} records"


def _line(item: Any) -> str:
    if not isinstance(item, dict):
        return single_line(as_text(item))
    text, rest = _text_and_rest(item)
    fields = ", ".join(rest)
    return single_line(f"{text} ({fields})" if text and fields else text or fields)


def _text_and_rest(record: dict[str, Any]) -> tuple[str, list[str]]:
    text = record["text"] if isinstance(record.get("text"), str) else ""
    rest = [f"{key}: {as_text(it)}" for key, it in record.items() if key != "text" or not text]
    return text, rest


def _encodable(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)
