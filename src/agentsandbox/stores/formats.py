"""What the durable stores share of their layout: format versions, and the packing of records."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from agentsandbox.errors import StoreError

T = TypeVar("T")


def pending(migrations: Sequence[T], version: int, url: str) -> Sequence[T]:
    """The migrations that a store still needs. Format n is the result of the first n."""
    if version > len(migrations):
        raise StoreError(
            f"The store {url} has format {version}, and this AgentSandbox reads formats up to "
            f"{len(migrations)}. Upgrade AgentSandbox, or use another store."
        )
    return migrations[version:]


def not_ours(url: str, remedy: str) -> StoreError:
    return StoreError(f"{url} holds something that is not an AgentSandbox store. {remedy}")


def corrupt(url: str, cause: object) -> StoreError:
    return StoreError(
        f"The store {url} is corrupt ({cause}). Restore it from a backup, or use another store."
    )


def full(url: str, cause: object, remedy: str = "Free some disk space") -> StoreError:
    return StoreError(
        f"The store {url} is full ({cause}). Nothing committed is lost. "
        f"{remedy}, then resume the run."
    )


def pack(records: Sequence[bytes]) -> bytes:
    """One commit's records as a chunk: a lone record as it is, several after their lengths."""
    if len(records) == 1:
        return records[0]
    return b"".join([struct.pack(f"<{len(records)}I", *map(len, records)), *records])


def unpack(chunks: Iterable[Sequence[Any]], url: str, first: int = 0) -> list[bytes]:
    """The records from `first` on, in chunks that are each given with the journal's size after it.

    They begin with the last chunk that ends by `first`, if there is one. Only its size is read.
    """
    records: list[bytes] = []
    skipped = 0
    for size, chunk in chunks:
        if size <= first:
            skipped = size
            continue
        count = size - skipped - len(records)
        if count == 1:
            records.append(chunk)
            continue
        start = 4 * count
        lengths = struct.unpack_from(f"<{count}I", chunk) if 0 < start <= len(chunk) else None
        if lengths is None or start + sum(lengths) != len(chunk):
            raise corrupt(url, f"a journal cannot be read past record {skipped + len(records)}")
        for length in lengths:
            records.append(chunk[start : start + length])
            start += length
    return records[first - skipped :]
