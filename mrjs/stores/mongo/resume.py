"""Two ways to carry on after a lost cursor, with no document missed or repeated."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from bson.raw_bson import RawBSONDocument

from mrjs.errors import StoreError
from mrjs.stores.base import Buffer
from mrjs.stores.mongo.raw import RAW, document_of, element, elements


class Bookmark(ABC):
    """How far a read has come."""

    @abstractmethod
    def narrow(self, query: dict[str, Any]) -> dict[str, Any]:
        """The query for the next cursor."""

    @abstractmethod
    def unread(self, batches: Iterator[Buffer]) -> Iterator[Buffer]:
        """What that cursor gives and no earlier one gave."""


class LastId(Bookmark):
    """For a read in `_id` order: starts again at the last `_id`."""

    def __init__(self) -> None:
        self._last_batch: Buffer | None = None
        self._last_id = b""
        #: How many documents with that `_id` have been read. Each shard may hold one.
        self._repeats = 0

    def narrow(self, query: dict[str, Any]) -> dict[str, Any]:
        if self._last_batch is None:
            return query
        ids = [_id_of(item.value) for item in elements(self._last_batch)]
        self._last_id = ids[-1]
        self._repeats = ids.count(self._last_id)
        return {**query, "min": RawBSONDocument(self._last_id, RAW)}

    def unread(self, batches: Iterator[Buffer]) -> Iterator[Buffer]:
        for batch in batches:
            rest = batch
            if self._repeats:
                items = list(elements(batch))
                head = items[: self._repeats]
                seen = len(list(takewhile(lambda item: _id_of(item.value) == self._last_id, head)))
                if seen == len(items):
                    self._repeats -= seen
                    continue
                self._repeats = 0
                rest = document_of(*(item.whole for item in items[seen:]))
            self._last_batch = batch
            yield rest


class Replay(Bookmark):
    """For any read: runs the query again, and proves that it begins as it did before."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._checksums: list[int] = []

    def narrow(self, query: dict[str, Any]) -> dict[str, Any]:
        return query

    def unread(self, batches: Iterator[Buffer]) -> Iterator[Buffer]:
        for checksum in self._checksums:
            if zlib.crc32(next(batches, b"")) != checksum:
                raise StoreError(
                    f"The cursor on {self._name} was lost, and the read cannot go on: the "
                    "documents already read have since changed, or come in another order. "
                    "Run the job again."
                )
        for batch in batches:
            self._checksums.append(zlib.crc32(batch))
            yield batch


def _id_of(document: Buffer) -> bytes:
    return document_of(element(document, b"_id").whole)
