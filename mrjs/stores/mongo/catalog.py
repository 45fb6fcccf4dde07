"""What the server says about a collection."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from pymongo.database import Database
from pymongo.errors import OperationFailure

from mrjs.errors import UsageError, did_you_mean
from mrjs.stores.mongo.raw import RAW

#: The version of the records that mrjs keeps about an output.
FORMAT = 1
_MONGODB_6_WIRE_VERSION = 17


@dataclass(frozen=True)
class Description:
    #: "collection", "view" or "timeseries".
    kind: str
    options: Mapping[str, Any]
    #: Follows a collection through renames, and tells it from a later one of the same name.
    uuid: UUID | None


def describe(database: Database[Any], name: str) -> Description | None:
    reply = database.command(
        {"listCollections": 1, "filter": {"name": name}},
        read_preference=database.read_preference,
        codec_options=RAW,
    )
    for entry in reply["cursor"]["firstBatch"]:
        return Description(entry["type"], entry["options"], entry.get("info", {}).get("uuid"))
    return None


def uuid_of(database: Database[Any], name: str) -> UUID | None:
    description = describe(database, name)
    return description.uuid if description else None


def can_fence(database: Database[Any]) -> bool:
    """Whether commands take a `collectionUUID`."""
    return bool(database.command("isMaster")["maxWireVersion"] >= _MONGODB_6_WIRE_VERSION)


def check_format(record: Mapping[str, Any], where: str) -> None:
    if record.get("format") != FORMAT:
        raise UsageError(
            f"{where} holds a record of format {record.get('format')}, and this mrjs reads format "
            f"{FORMAT}. Upgrade mrjs."
        )


def measure(database: Database[Any], name: str) -> tuple[int, int]:
    """Roughly how many documents and bytes a collection holds."""
    pipeline: list[dict[str, Any]] = [
        {"$collStats": {"storageStats": {}}},
        {"$project": {"count": "$storageStats.count", "size": "$storageStats.size"}},
    ]
    shards = list(database[name].aggregate(pipeline))
    count, size = (int(sum(shard.get(key, 0) for shard in shards)) for key in ("count", "size"))
    return count, size


def missing(database: Database[Any], name: str) -> UsageError:
    """The error for a collection that is not there, with the likeliest one that is."""
    if names := database.list_collection_names():
        hint = did_you_mean(name, names)
        return UsageError(f"The collection {database.name}.{name} does not exist.{hint}")
    hint = ""
    with suppress(OperationFailure):
        hint = did_you_mean(database.name, database.client.list_database_names())
    return UsageError(
        f"Cannot read {database.name}.{name}: the database {database.name} does not exist.{hint}"
    )
