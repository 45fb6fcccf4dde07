"""A collection as an output: staged by the tasks, checked, and swapped in whole."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from bson import ObjectId
from bson.raw_bson import RawBSONDocument
from pymongo.database import Database
from pymongo.errors import ConnectionFailure, DuplicateKeyError, OperationFailure, PyMongoError

from mrjs.errors import Error, StoreError, UsageError
from mrjs.job.spec import Mode
from mrjs.stores.base import Buffer, Sink, Writer
from mrjs.stores.mongo.address import Address
from mrjs.stores.mongo.attempts import Receipt, remove_abandoned
from mrjs.stores.mongo.catalog import Description, describe
from mrjs.stores.mongo.connection import retrying, translated
from mrjs.stores.mongo.indexes import index_on, indexes_for
from mrjs.stores.mongo.raw import RAW
from mrjs.stores.mongo.staging import Staging, output_database, write_command
from mrjs.stores.mongo.writer import MAX_BYTES, CollectionWriter

_MONGODB_6_WIRE_VERSION = 17


class CollectionSink(Sink):
    format = "bson"
    max_record_bytes = MAX_BYTES

    def __init__(
        self,
        address: Address,
        mode: Mode | None,
        indexes: Iterable[Mapping[str, Any]] = (),
    ) -> None:
        self.name = address.name
        self._address = address
        self._mode = mode
        self._indexes = [index_on(key) for key in indexes]
        self._run = ObjectId()
        self._open_name = f"tmp.mrjs.{self._run}"
        self._sealed_name = f"{self._open_name}.sealed"
        self._created = False
        self._uuid: UUID | None = None
        self._fenced = False
        self._capped = False
        self._receipts: list[Receipt] = []

    def prepare(self) -> None:
        with translated(f"write {self.name}", UsageError):
            database = self._database
            target = self._check_target(UsageError)
            options = target.options if target else {}
            self._capped = bool(options.get("capped"))
            self._created = True
            write_command(database, {"create": self._open_name, **options})
            self._uuid = self._uuid_of(self._open_name)
            version = database.command("isMaster")["maxWireVersion"]
            self._fenced = version >= _MONGODB_6_WIRE_VERSION

    def writer(self, send: Callable[[Buffer], None]) -> Writer:
        fence = self._uuid if self._fenced else None
        return CollectionWriter(Staging(self._address, self._open_name, fence, self._time), send)

    def stored(self, request: bytes) -> bytes:
        keys = RawBSONDocument(request, RAW)["keys"]
        target = self._database[self._address.collection]
        with translated(f"read {self.name}"):
            return retrying(lambda: b"".join(target.find_raw_batches({"_id": {"$in": keys}})))

    def receive(self, parcel: bytes) -> None:
        self._receipts.append(Receipt.decode(parcel))

    def seal(self) -> None:
        with translated(f"write {self.name}"):
            # Under its new name, it is out of the reach of attempts that are still running.
            retrying(lambda: self._rename(self._open_name, self._sealed_name, drop=False))
            retrying(self._check_records)
            retrying(self._build_indexes)
            retrying(lambda: self._check_target(StoreError))

    def publish(self) -> None:
        if self._mode in ("merge", "reduce"):
            self._merge()
        else:
            self._swap()

    def _merge(self) -> None:
        merge = {"into": self._address.collection, "whenMatched": "replace"}
        with translated(f"publish {self.name}"):
            retrying(lambda: self._database[self._sealed_name].aggregate([{"$merge": merge}]))

    def _swap(self) -> None:
        with translated(f"publish {self.name}"):
            # With no mode, a target that appears at the last moment must make the rename fail.
            drop = bool(self._mode or retrying(lambda: self._check_target(StoreError)))
            try:
                retrying(lambda: self._rename(self._sealed_name, self._address.collection, drop))
            except ConnectionFailure:
                raise StoreError(
                    f"MongoDB went out of reach while {self.name} was being published. It holds "
                    "either all of the old records or all of the new."
                ) from None

    def discard(self) -> None:
        if self._created:
            with suppress(PyMongoError):
                for name in (self._open_name, self._sealed_name):
                    self._database.drop_collection(name)

    @property
    def _database(self) -> Database[Any]:
        return output_database(self._address)

    @property
    def _time(self) -> bytes:
        return self._run.binary[:4]

    def _uuid_of(self, name: str) -> UUID | None:
        description = describe(self._database, name)
        return description.uuid if description else None

    def _check_target(self, refusal: type[Error]) -> Description | None:
        database, name = self._database, self._address.collection
        target = describe(database, name)
        if unfit := self._unfit(target):
            raise refusal(f"{self.name} is {unfit}, which cannot be an output. Choose another.")
        if target and not self._mode and database[name].find_one({}, {"_id": 1}) is not None:
            raise refusal(
                f"{self.name} already holds documents. Pass --mode replace to replace them, "
                "or choose another output."
            )
        return target

    def _unfit(self, target: Description | None) -> str | None:
        database, name = self._database, self._address.collection
        if name.startswith("system."):
            return "a system collection"
        if target is None:
            return None
        if target.kind != "collection":
            return "a view" if target.kind == "view" else "a time series"
        if database.client.is_mongos and database.command("collStats", name).get("sharded"):
            return "a sharded collection"
        return None

    def _rename(self, old: str, new: str, drop: bool) -> None:
        database = self._database
        command = {
            "renameCollection": f"{database.name}.{old}",
            "to": f"{database.name}.{new}",
            "dropTarget": drop,
        }
        try:
            write_command(database, command, admin=True)
        except OperationFailure:
            # An earlier try may have succeeded and lost only its reply.
            if self._uuid is None or self._uuid_of(new) != self._uuid:
                raise

    def _check_records(self) -> None:
        staged = self._database[self._sealed_name]
        written = sum(receipt.count for receipt in self._receipts)
        duplicate = next((one.duplicate for one in self._receipts if one.duplicate), None)
        stored = staged.count_documents({})
        # Only if need be: ids passed on from a run of the same second would look abandoned.
        if stored > written or duplicate:
            remove_abandoned(staged, self._time, self._receipts)
            stored = staged.count_documents({})
        if stored == written:
            return
        if stored > written:
            cause = "A task that ran twice gave different _id values each time. Run the job again."
        elif duplicate:
            cause = f"Some have the same _id, such as {duplicate}. Give each its own, or none."
        elif self._capped:
            cause = "The collection is capped, and too small for them."
        else:
            cause = "The server lost some, as it may in a crash or a failover. Run the job again."
        raise StoreError(
            f"Cannot write {self.name}: the job gave {written:,} records, but {stored:,} were "
            f"stored. {cause}"
        )

    def _build_indexes(self) -> None:
        """Built last: it is faster, and a retried task's leftovers would break a unique one."""
        database = self._database
        if indexes := indexes_for(database[self._address.collection], self._indexes):
            try:
                write_command(database, {"createIndexes": self._sealed_name, "indexes": indexes})
            except DuplicateKeyError as error:
                clash = (error.details or {})["errmsg"].rpartition(" index: ")[2]
                raise StoreError(
                    f"Cannot write {self.name}: two records break its unique index {clash}."
                ) from None
