"""A collection as an output: locked, staged by the tasks, checked, and then published."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any
from uuid import UUID

from bson import ObjectId, Regex
from bson.raw_bson import RawBSONDocument
from pymongo.database import Database

from mrjs.errors import Error, StoreError, UsageError
from mrjs.job.spec import Mode
from mrjs.stores.base import Buffer, Sink, Writer
from mrjs.stores.mongo.address import Address
from mrjs.stores.mongo.attempts import Receipt, count_numbered, remove_abandoned
from mrjs.stores.mongo.blending import Blending
from mrjs.stores.mongo.catalog import Description, can_fence, describe, is_sharded, uuid_of
from mrjs.stores.mongo.change import Change
from mrjs.stores.mongo.connection import retrying, translated
from mrjs.stores.mongo.indexes import (
    build_indexes,
    index_for_matching,
    index_on,
    indexes_for,
    missing_indexes,
)
from mrjs.stores.mongo.marks import Mark
from mrjs.stores.mongo.publication import Publication
from mrjs.stores.mongo.raw import RAW
from mrjs.stores.mongo.staging import Staging, output_database, rename, staging_name, write_command
from mrjs.stores.mongo.writer import MAX_BYTES, CollectionWriter

_DAY_SECONDS = 86400


class CollectionSink(Sink):
    format = "bson"
    max_record_bytes = MAX_BYTES

    def __init__(
        self,
        address: Address,
        mode: Mode | None,
        indexes: Iterable[Mapping[str, Any]] = (),
        keep_days: float | None = None,
    ) -> None:
        self.name = address.name
        self._address = address
        self._mode = mode
        self._matches = mode in ("merge", "reduce")
        self._adds = self._matches or mode == "append"
        #: Side outputs are merged only so as to be added to, and `--since` gives no row twice.
        self._needs_ids = mode == "merge"
        self._indexes = [index_on(key) for key in indexes]
        self._keep_days = keep_days
        self._run = ObjectId()
        self._open_name = staging_name(address, self._run)
        self._sealed_name = f"{self._open_name}.sealed"
        self._publication = Publication(address, self._run, journalled=self._adds)
        self._target_uuid: UUID | None = None
        self._options: Mapping[str, Any] = {}
        self._uuid: UUID | None = None
        self._fenced = False
        self._receipts: list[Receipt] = []

    def __getstate__(self) -> dict[str, Any]:
        """The lock stays with the driver."""
        return {**vars(self), "_publication": None, "_options": {}}

    def claim(self, title: str, notify: Callable[[str], None]) -> None:
        with translated(f"write {self.name}", UsageError):
            self._fenced = retrying(lambda: can_fence(self._database), outages=False)
            self._publication.claim(title, notify)

    def lead(self, side: Sink) -> None:
        if isinstance(side, CollectionSink):
            side._needs_ids = False
            self._publication.lead(side._publication)

    def carry(self, mark: Mark) -> None:
        """Has the mark move in one step with the output."""
        self._needs_ids = False
        self._publication.carry(mark)

    def prepare(self) -> None:
        with translated(f"write {self.name}", UsageError):
            retrying(self._prepare)

    def writer(self, send: Callable[[Buffer], None]) -> Writer:
        fence = self._uuid if self._fenced else None
        return CollectionWriter(Staging(self._address, self._open_name, fence, self._time), send)

    def stored(self, request: bytes) -> bytes:
        keys = RawBSONDocument(request, RAW)["keys"]
        # $in would take a regular expression as a pattern.
        patterns = [{self.record_key: {"$eq": key}} for key in keys if isinstance(key, Regex)]
        others = {self.record_key: {"$in": [key for key in keys if not isinstance(key, Regex)]}}
        target = output_database(self._address)[self._address.collection]
        with translated(f"read {self.name}"):
            return retrying(lambda: b"".join(target.find_raw_batches({"$or": [others, *patterns]})))

    def receive(self, parcel: bytes) -> None:
        self._receipts.append(Receipt.decode(parcel))

    def seal(self) -> None:
        database = self._database
        with translated(f"write {self.name}"):
            # After this, no failover can take away records that have been counted.
            self._publication.confirm()
            # Under its new name, it is out of the reach of attempts that are still running.
            names = self._open_name, self._sealed_name
            retrying(lambda: rename(database, *names, self._uuid, drop=False))
            retrying(self._check_records)
            self._publication.plan(self._plan_change)

    def publish(self) -> None:
        if not self._mode and not self._publication.is_side:
            with translated(f"publish {self.name}"):
                retrying(lambda: self._check_target(StoreError))
        self._publication.publish()

    def discard(self) -> None:
        self._publication.close()

    @property
    def _database(self) -> Database[Any]:
        return output_database(self._address, durable=self._publication.journalled)

    @property
    def _time(self) -> bytes:
        return self._run.binary[:4]

    def _prepare(self) -> None:
        database = self._database
        target = database[self._address.collection]
        if found := self._check_target(UsageError):
            self._target_uuid, self._options = found.uuid, found.options
        if uuid_of(database, self._open_name) is None:
            write_command(database, {"create": self._open_name, **self._options})
        self._uuid = uuid_of(database, self._open_name)
        if self._matches and self.record_key != "_id":
            wanted = index_for_matching(target, self.record_key)
            if found:
                build_indexes(target, wanted)
            else:
                self._indexes += wanted

    def _plan_change(self) -> Change:
        database, key = self._database, self.record_key
        staged, target = database[self._sealed_name], database[self._address.collection]
        oldest = self._oldest()
        if oldest:
            staged.delete_many({"_id": {"$lt": oldest}})
        # Built last: it is faster, and a retried task's leftovers would break a unique one.
        # Where they are not kept, they show that the target's indexes will take each record.
        build_indexes(staged, indexes_for(target, self._indexes))
        found = self._check_target(StoreError)
        if self._adds and self._target_uuid not in (None, found and found.uuid):
            raise StoreError(f"{self.name} was dropped or replaced during the job. Run it again.")
        change = Change(
            database.name,
            target.name,
            tag=self._open_name,
            staged=staged.name,
            uuid=self._uuid,
            swap=not (self._adds and found),
            # Otherwise, a target that appears at the last moment must make the rename fail.
            drop_target=self._mode == "replace" or found is not None,
            oldest=oldest,
            all_new=self._mode == "append",
        )
        blending = Blending(database, change, self._options)
        if self._mode == "reduce" and key != "_id":
            blending.check_keys_differ(key)
        if change.swap:
            return change
        # Records that have a key have a new _id as well.
        if self._matches and key != "_id":
            blending.match(key)
        elif self._mode == "append" and key == "_id":
            blending.check_ids_are_new()
        elif self._needs_ids and target.find_one({}, {"_id": 1}) is not None:
            self._check_some_id()
        blending.rehearse(key if self._matches else None)
        build_indexes(target, missing_indexes(target, self._indexes))
        return blending.change

    def _check_some_id(self) -> None:
        written = sum(receipt.count for receipt in self._receipts)
        if written and count_numbered(self._database[self._sealed_name], self._receipts) == written:
            raise StoreError(
                f"Cannot merge into {self.name}: rows are matched by _id, and none has one, so all "
                "would be added again. Set row._id in a rows step, or use --mode append or replace."
            )

    def _oldest(self) -> ObjectId | None:
        if self._keep_days is None:
            return None
        # From the run's start, which is the time in the ids that it makes.
        seconds = int.from_bytes(self._time) - round(self._keep_days * _DAY_SECONDS)
        return ObjectId(max(0, seconds).to_bytes(4) + bytes(8))

    def _check_target(self, refusal: type[Error]) -> Description | None:
        database, name = self._database, self._address.collection
        target = describe(database, name)
        if unfit := self._unfit(target):
            raise refusal(f"Cannot write {self.name}: it is {unfit}. Choose another output.")
        if target and not self._mode and database[name].find_one({}, {"_id": 1}) is not None:
            raise refusal(
                f"{self.name} already holds documents. Pass --mode replace to replace them, "
                "--mode append, merge or reduce to add to them, or choose another output."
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
        if is_sharded(database, name):
            return "a sharded collection"
        if self._adds and target.options.get("capped"):
            return "capped, so that it can only be replaced"
        if self._matches and "collation" in target.options:
            return "a collection with a collation, under which unequal keys may match"
        return None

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
        elif self._options.get("capped"):
            cause = "The collection is capped, and too small for them."
        else:
            cause = "The server lost some, as it may in a crash or a failover. Run the job again."
        raise StoreError(
            f"Cannot write {self.name}: the job gave {written:,} records, but {stored:,} were "
            f"stored. {cause}"
        )
