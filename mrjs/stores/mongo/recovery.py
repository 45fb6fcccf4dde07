"""Gets an output's lock, and deals with whatever dead runs have left."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from bson import ObjectId
from pymongo.errors import PyMongoError

from mrjs.errors import Error, StoreError
from mrjs.stores.mongo.address import Address
from mrjs.stores.mongo.connection import retrying, translated
from mrjs.stores.mongo.journal import Journal, how_to_give_up
from mrjs.stores.mongo.lock import LEASE_SECONDS, Lock, Record, is_held, read_lock
from mrjs.stores.mongo.operations import stop_operations
from mrjs.stores.mongo.staging import TEMPORARY, output_database, staging_name

#: Nobody is waiting for another output, so its silent holder is given longer.
_SWEEP_SECONDS = 3600
_POLL_SECONDS = 0.05


def claim(lock: Lock, run: ObjectId, title: str, notify: Callable[[str], None]) -> None:
    while not lock.take(run, title):
        if record := read_lock(lock.address):
            _recover(lock.address, record, title, notify)


def clear(lock: Lock, run: ObjectId) -> None:
    """Drops a run's staging, and then the lock."""
    database, prefix = output_database(lock.address), staging_name(lock.address, run)
    for name in _names(lock.address, re.escape(prefix)):
        database.drop_collection(name)
    # A $merge may still hold a batch that it has read, and would write it over a later run's.
    stop_operations(database, prefix)
    lock.release()


def sweep(address: Address) -> None:
    """Clears up after dead runs on any output in the database, unless they have a journal."""
    with suppress(PyMongoError):
        # A run locks before it stages, so the lock of any live staging in this list will be seen.
        for name in sorted(_names(address, TEMPORARY.pattern)):
            with suppress(Error):
                _sweep(address, name)


def _sweep(address: Address, name: str) -> None:
    if not (parts := TEMPORARY.fullmatch(name)):
        return
    record = read_lock(address, parts["lock"])
    if parts["run"]:
        if record is None or str(record["run"]) != parts["run"]:
            output_database(address).drop_collection(name)
    elif record:
        held = is_held(record)
        dead = held is False or (held is None and record["silence"] > _SWEEP_SECONDS)
        address = replace(address, collection=record["output"])
        if dead and not record.get("journal") and not _lead(address, record):
            _recover(address, record, None, lambda text: None)


def _recover(
    address: Address, record: Record, title: str | None, notify: Callable[[str], None]
) -> None:
    """Frees the lock, or finds that it has changed since `record` was read."""
    if is_held(record) is not False and record["silence"] <= LEASE_SECONDS:
        if record["title"] is not None:
            raise _refusal(address, record)
        time.sleep(_POLL_SECONDS)
        return
    if lead := _lead(address, record):
        _recover(*lead, title, notify)
        return
    lock = Lock(address)
    try:
        if not lock.take_over(record, title):
            return
        if stored := record.get("journal"):
            _complete(Journal.decode(stored), lock)
            notify(f"Completed an earlier run that had stopped while publishing {address.name}.")
        retrying(lambda: clear(lock, record["run"]))
    finally:
        lock.abandon()


def _complete(journal: Journal, lock: Lock) -> None:
    doing = f"complete an earlier run that stopped while publishing {lock.address.name}"
    with translated(doing, advice=f"Mend that and run again. {how_to_give_up(lock.address)}"):
        journal.complete(lock)


def _lead(address: Address, record: Record) -> tuple[Address, Record] | None:
    """For a side output: the main one, if its journal may still need this one's staging."""
    if lead := record.get("lead"):
        main = replace(address, database=lead["database"], collection=lead["output"])
        if (found := read_lock(main)) and found["run"] == lead["run"]:
            return main, found
    return None


def _refusal(address: Address, record: Record) -> StoreError:
    process = record["process"]
    started = record["started"].as_datetime()
    return StoreError(
        f"Another run is writing {address.name}: {record['title']}, process {process['pid']} on "
        f"{process['host']}, since {started:%Y-%m-%d %H:%M:%S} UTC. Wait for it, or stop it. "
        f"If it has died, its lock ends within {LEASE_SECONDS} seconds."
    )


def _names(address: Address, start: str) -> list[str]:
    return output_database(address).list_collection_names(filter={"name": {"$regex": f"^{start}"}})
