"""All that a run publishes, written into its lock first so that any run can complete it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Self

from mrjs.errors import StoreError
from mrjs.stores.mongo.address import Address
from mrjs.stores.mongo.catalog import uuid_of
from mrjs.stores.mongo.change import Change
from mrjs.stores.mongo.connection import retrying
from mrjs.stores.mongo.lock import Lock
from mrjs.stores.mongo.marks import move_mark
from mrjs.stores.mongo.operations import stop_operations
from mrjs.stores.mongo.staging import lock_name, output_database


@dataclass(frozen=True)
class Journal:
    changes: list[Change]
    mark: Mapping[str, Any] | None

    @classmethod
    def decode(cls, stored: Mapping[str, Any]) -> Self:
        return cls([Change(**change) for change in stored["changes"]], stored["mark"])

    def write(self, lock: Lock) -> None:
        changes = [asdict(change) for change in self.changes]
        lock.confirm(journal={"changes": changes, "mark": self.mark})

    def complete(self, lock: Lock) -> None:
        for change in self.changes:
            lock.lastingly(partial(_apply, change, lock))
        if mark := self.mark:
            retrying(lambda: move_mark(lock.address, mark))
        lock.confirm(journal=None)


def how_to_give_up(address: Address) -> str:
    return f"To give up the rest of it, drop {address.database}.{lock_name(address)}."


def _apply(change: Change, lock: Lock) -> None:
    database = output_database(replace(lock.address, database=change.database), durable=True)
    stop_operations(database, change.tag)
    lock.confirm()
    if change.uuid not in (uuid_of(database, name) for name in (change.staged, change.target)):
        raise StoreError(
            f"Cannot finish publishing {change.database}.{change.target}: the new records, in "
            f"{change.staged}, have been dropped. {how_to_give_up(lock.address)}"
        )
    change.apply(database)
