"""How far `--since` has read, for each title and output."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bson import ObjectId
from pymongo.collection import Collection
from pymongo.errors import DuplicateKeyError

from mrjs.errors import UsageError
from mrjs.stores.mongo.address import Address, parse_address
from mrjs.stores.mongo.catalog import FORMAT, check_format, uuid_of
from mrjs.stores.mongo.connection import retrying, translated
from mrjs.stores.mongo.staging import output_database

_MARKS = "mrjs.marks"


class Mark:
    """`values` has the highest value that has been read from each input."""

    def __init__(self, address: Address, title: str, field: str) -> None:
        self.values: dict[str, Any] = {}
        self._address = address
        self._id = {"title": title, "output": address.name}
        self._field = field
        self._version: ObjectId | None = None

    def load(self, *, adds: bool, moves: bool, notify: Callable[[str], None]) -> None:
        """`adds` is whether the run keeps the output's records."""
        with translated(f"keep the mark of --since in {_MARKS}", UsageError):
            marks = _marks(self._address)
            if moves:
                # Changes nothing, but shows before any work whether the user may write.
                retrying(lambda: marks.update_one({"_id": None}, {"$set": {"format": FORMAT}}))
            if stored := retrying(lambda: marks.find_one({"_id": self._id})):
                retrying(lambda: self._adopt(stored, adds, notify))

    def moved(self) -> dict[str, Any]:
        """What `move_mark` takes."""
        inputs = [{"name": name, "value": value} for name, value in self.values.items()]
        record = {"format": FORMAT, "field": self._field, "inputs": inputs, "version": ObjectId()}
        return {"from": {"_id": self._id, "version": self._version}, "to": record}

    def _adopt(self, stored: Mapping[str, Any], adds: bool, notify: Callable[[str], None]) -> None:
        check_format(stored, _MARKS)
        self._version = stored["version"]
        database, name = output_database(self._address), self._address.collection
        output, title = self._address.name, self._id["title"]
        uuid = uuid_of(database, name)
        same = uuid is not None and stored.get("uuid", uuid) == uuid
        if not same and database[name].find_one({}, {"_id": 1}) is None:
            notify(f"{output} has been dropped, so --since reads from the start.")
            return
        if stored["field"] != self._field:
            raise UsageError(
                f"{title} has filled {output} with --since {stored['field']}, which says nothing "
                f"about {self._field}. Keep to that field, or drop {output} to start again."
            )
        if adds and not same:
            raise UsageError(
                f"{output} has been replaced since {title} last wrote it, so --since cannot tell "
                "what it has counted. Drop it to start again. If it is a faithful copy, unset "
                f"`uuid` in the job's document in {_MARKS} to carry on."
            )
        self.values = {entry["name"]: entry["value"] for entry in stored["inputs"]}


def move_mark(address: Address, move: Mapping[str, Any]) -> None:
    """Does nothing if the mark has moved already."""
    uuid = uuid_of(output_database(address), address.collection)
    with suppress(DuplicateKeyError):
        _marks(address).replace_one(move["from"], {**move["to"], "uuid": uuid}, upsert=True)


def forget_marks(uri: str | None, title: str) -> None:
    """Has the title's next run with `--since` read from the start, whatever its output."""
    with translated(f"write {_MARKS}"):
        marks = _marks(parse_address(_MARKS, uri))
        retrying(lambda: marks.delete_many({"_id.title": title}))


def _marks(address: Address) -> Collection[Any]:
    database, collection = _MARKS.split(".")
    return output_database(replace(address, database=database), durable=True)[collection]
