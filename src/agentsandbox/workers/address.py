"""A broker's URL."""

import math
from dataclasses import dataclass
from importlib.util import find_spec

from agentsandbox.errors import InputError, Problem, needs_extra
from agentsandbox.stores.urls import check_address, printable, take_namespace, take_option

_FORMS = (
    "Write redis://:password@host:6379/0 or amqp://user:password@host:5672/, "
    "with celery+ before either for Celery."
)
_SERVERS = {"redis": "redis", "rediss": "redis", "amqp": "amqp", "amqps": "amqp"}
_EXTRAS = {"redis": ("taskiq_redis", "workers"), "amqp": ("taskiq_aio_pika", "rabbitmq")}


@dataclass(frozen=True, slots=True, repr=False)
class Address:
    url: str
    """As the server's own client takes it."""
    shown: str
    server: str
    """`redis` or `amqp`."""
    celery: bool
    prefix: str
    """Begins every name in the broker, and so keeps fleets apart."""
    beat: float
    """Seconds between two heartbeats."""

    @classmethod
    def parse(cls, given: str) -> "Address":
        """Raises `InputError`, also for a missing extra."""
        scheme, _, rest = given.partition("://")
        own = scheme.lower().removeprefix("celery+")
        if own not in _SERVERS or not rest:
            raise _refusal(given, _FORMS)
        try:
            check_address(url := f"{own}://{rest}")
            url, prefix = take_namespace(url, "prefix")
        except InputError as error:
            remedy = error.problems[0].remedy.partition(" Write memory")[0]
            raise _refusal(given, remedy) from None
        url, beat = take_option(url, "beat", "1")
        if not 0.01 <= (seconds := _number(beat)) <= 60:
            raise _refusal(given, "Its beat must be from 0.01 to 60 seconds.")
        server, celery = _SERVERS[own], own != scheme.lower()
        library, extra = _EXTRAS[server]
        if not find_spec(library) or (celery and not find_spec("celery")):
            cause = needs_extra(f"A broker at {scheme}://", "celery" if celery else extra)
            raise InputError(Problem(cause))
        return cls(url, printable(given), server, celery, prefix, seconds)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _refusal(url: str, remedy: str) -> InputError:
    return InputError(Problem(f'"{printable(url)}" is not a valid broker URL.', remedy))
