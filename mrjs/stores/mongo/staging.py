"""The collection that a run fills out of its readers' sight."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from pymongo import ReadPreference, WriteConcern
from pymongo.database import Database
from pymongo.errors import WriteConcernError
from pymongo.read_concern import ReadConcern

from mrjs.stores.mongo.address import Address
from mrjs.stores.mongo.connection import client
from mrjs.stores.mongo.raw import RAW


@dataclass(frozen=True)
class Staging:
    target: Address
    name: str
    #: Inserts that state the collection's UUID fail once it is gone. Others would make it anew.
    fenced_by: UUID | None
    #: The first four bytes of every `_id` that the run makes.
    time: bytes


def output_database(address: Address) -> Database[Any]:
    """Whatever the URI says, writes are acknowledged and reads see them."""
    server = client(address.uri)
    return server.get_database(
        address.database,
        codec_options=RAW,
        read_preference=ReadPreference.PRIMARY,
        read_concern=ReadConcern(),
        write_concern=None if server.write_concern.acknowledged else WriteConcern(w=1),
    )


def write_command(
    database: Database[Any], command: dict[str, Any], *, admin: bool = False
) -> Mapping[str, Any]:
    """`Database.command` neither sends the write concern nor reports that it was not met."""
    if concern := database.write_concern.document:
        command = {**command, "writeConcern": concern}
    reply = (database.client.admin if admin else database).command(command, codec_options=RAW)
    if failure := reply.get("writeConcernError"):
        raise WriteConcernError(failure["errmsg"], failure["code"], failure)
    return reply
