"""Classes of every kind, and steps that pass them on. Only workers import it."""

from dataclasses import dataclass
from enum import Enum, IntEnum
from fractions import Fraction
from typing import Generic, NamedTuple, TypeVar

from pydantic import BaseModel, PrivateAttr, RootModel

from agentsandbox import BaseModule, ModuleRegistry, Step, module, register_value

T = TypeVar("T")

register_value(Fraction, dump=str, load=Fraction)


class Mood(Enum):
    GLAD = "glad"


class Level(IntEnum):
    LOW = 1


class Point(NamedTuple):
    x: int
    y: int


@dataclass(frozen=True)
class Entry:
    """The package has dataclasses of this name too."""

    mood: Mood


class Verdict(BaseModel):
    score: float
    entries: list[Entry]
    _note: str = PrivateAttr("")


class Words(RootModel[list[str]]):
    pass


class Page(BaseModel, Generic[T]):
    first: T


@register_value(dump=dict, load=lambda items: Row(items))
class Row(dict):
    pass


@register_value(dump=str.lower, load=lambda text: Name(text))
class Name(str):
    pass


@register_value
class Cursor:
    def __init__(self, at):
        self.at = at


class Tally:
    def __getstate__(self):
        return [1, Level.LOW]

    def __setstate__(self, state):
        self.state = state


def verdict():
    made = Verdict(score=0.5, entries=[Entry(Mood.GLAD)])
    made._note = "kept"
    return made


def every_kind():
    return {
        "mood": Mood.GLAD,
        "level": Level.LOW,
        "point": Point(1, 2),
        "verdict": verdict(),
        "words": Words(["a", "b"]),
        "page": Page[int](first=1),
        "row": Row(a=1),
        "name": Name("ann"),
        "third": Fraction(1, 3),
        "cursor": Cursor(7),
        "tally": Tally(),
        "keyed": {Mood.GLAD: ({Entry(Mood.GLAD)},), "glad": None},
    }


@module
def make_all(step: Step):
    step.emit(Point(3, 4))
    return {"all": every_kind()}


@module
def make_one(which: str, note: str = ""):
    if note:
        return Cursor(note)
    return every_kind()[which]


@module
def compare(input_data):
    from agentsandbox.values import same

    return {"differ": [key for key, it in every_kind().items() if not same(it, input_data[key])]}


@module
def annotated(input_data: Verdict):
    return {"moods": [it.mood.name for it in input_data.entries], "note": input_data._note}


@module
def cursor_at(input_data):
    return {"length": len(input_data.at)}


@ModuleRegistry.register("raise_score")
class RaiseScore(BaseModule):
    def execute(self, input_data=None):
        self.context["all"]["verdict"].score += 1
        return {"given": type(input_data).__name__}
