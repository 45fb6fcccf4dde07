"""The part of a collection that one task reads."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from pymongo.database import Database
from pymongo.errors import PyMongoError

from mrjs.errors import StoreError
from mrjs.stores.base import Buffer, Split
from mrjs.stores.mongo.address import Address
from mrjs.stores.mongo.catalog import describe
from mrjs.stores.mongo.connection import Patience, client, retrying, translated
from mrjs.stores.mongo.cursor import read_cursor
from mrjs.stores.mongo.resume import Bookmark, LastId, Replay
from mrjs.stores.prefetch import prefetch


@dataclass(frozen=True)
class Scan:
    #: The options of a `find` command.
    query: dict[str, Any]
    #: Whether documents come in `_id` order, with their `_id` intact.
    by_id: bool = False


@dataclass
class CollectionSplit(Split):
    format = "array"

    address: Address
    uuid: UUID | None
    scans: list[Scan]
    #: Roughly, or 0 if there is no telling.
    expected_records: int

    def read(self) -> Generator[Buffer, None, None]:
        with translated(f"read {self.address.name}"):
            yield from prefetch(self._batches(client(self.address.uri)[self.address.database]))

    def fraction(self, records: int, size: int) -> float | None:
        return min(1.0, records / self.expected_records) if self.expected_records else None

    def _batches(self, database: Database[Any]) -> Generator[Buffer, None, None]:
        for scan in self.scans:
            yield from self._resuming(database, scan)
        # A find on a dropped collection succeeds, and gives nothing.
        now = retrying(lambda: describe(database, self.address.collection))
        if now is None or now.uuid != self.uuid:
            raise StoreError(
                f"{self.address.name} was dropped or replaced while the job was reading it. "
                "Run the job again."
            )

    def _resuming(self, database: Database[Any], scan: Scan) -> Generator[Buffer, None, None]:
        bookmark: Bookmark = LastId() if scan.by_id else Replay(self.address.name)
        patience = Patience()
        while True:
            batches = read_cursor(database, self.address.collection, bookmark.narrow(scan.query))
            try:
                with closing(batches):
                    for batch in bookmark.unread(batches):
                        yield batch
                        patience = Patience()
                return
            except PyMongoError as error:
                patience.wait_or_raise(error)
