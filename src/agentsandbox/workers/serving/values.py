"""An order's values, as templates and `self.context` read them."""

import asyncio
from collections import OrderedDict
from typing import TYPE_CHECKING, Any

from agentsandbox.workers.parcels import unpack

if TYPE_CHECKING:
    from agentsandbox.workers.serving.job import Job

_MOST_KEPT_BYTES = 256 << 20


class Blobs:
    """Large values by hash. They are shared and never changed, as they are in a run."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, tuple[Any, int]] = OrderedDict()
        self._fetching: dict[str, asyncio.Lock] = {}

    def find(self, digest: str) -> tuple[Any, int] | None:
        return self._kept.get(digest)

    def keep(self, digest: str, parcel: bytes) -> Any:
        self._kept[digest] = (value := unpack(parcel)), len(parcel)
        while len(self._kept) > 1 and self._size() > _MOST_KEPT_BYTES:
            self._kept.popitem(last=False)
        return value

    def _size(self) -> int:
        return sum(size for _, size in list(self._kept.values()))

    async def fetch(self, job: "Job", digest: str, key: str | None) -> Any:
        """Of the jobs that need it at once, only the first asks."""
        try:
            async with self._fetching.setdefault(digest, asyncio.Lock()):
                if found := self.find(digest):
                    return found[0]
                return self.keep(digest, await job.ask_soon("blob", digest, key))
        finally:
            self._fetching.pop(digest, None)


class Values:
    """It stands for a step, and for that step's scope."""

    view = ()

    def __init__(self, job: "Job", blobs: Blobs) -> None:
        self._job, self._blobs = job, blobs
        self._read: dict[str, Any] = {}
        self._large: dict[str, Any] = {}

    @property
    def scope(self) -> "Values":
        return self

    async def fetch(self) -> None:
        """The large values that are sure to be read, so that reading them holds nobody up."""
        order = self._job.order
        wanted: list[tuple[str | None, Any]] = [
            (key, order.values.get(key)) for key in order.needed
        ]
        wanted += [(None, each) for each in (order.node, order.tool, order.input, order.keys)]
        for key, parcel in wanted:
            if type(parcel) is str:
                self._large[parcel] = await self._blobs.fetch(self._job, parcel, key)

    def open(self, parcel: bytes | str | None, key: str | None = None) -> Any:
        if not isinstance(parcel, str):
            return parcel and self._job.unpack(parcel)
        if parcel in self._large:
            return self._large[parcel]
        if found := self._blobs.find(parcel):
            return found[0]
        return self._blobs.keep(parcel, self._job.ask("blob", parcel, key))

    def get(self, key: str) -> Any:
        if key not in self._read:
            sent = self._job.order.values
            if (parcel := sent[key] if key in sent else self._job.ask("get", key)) is None:
                raise KeyError(key)
            self._read[key] = self.open(parcel, key)
        return self._read[key]

    __getitem__ = get

    def keys(self) -> list[str]:
        keys = self._job.order.keys
        return list(self.open(self._job.ask("keys") if keys is None else keys))

    def listing(self, view: Any, strict: bool) -> list[str]:
        return self.keys()

    def output(self, node_id: str, view: Any) -> Any:
        return self.open(self._job.ask("output", node_id))


class Seen:
    """What the templates of an agent's tool see."""

    view = ()

    def __init__(self, values: dict[str, Any], scope: Values) -> None:
        self.get, self.scope = values.__getitem__, scope
