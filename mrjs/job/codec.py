"""BSON for settings and single lookups, with every date and type kept as it is."""

from collections.abc import Mapping
from typing import Any

import bson
from bson.binary import UuidRepresentation
from bson.codec_options import CodecOptions, DatetimeConversion

from mrjs.errors import UsageError
from mrjs.job.tree import MAX_DEPTH

READING: CodecOptions[dict[str, Any]] = CodecOptions(
    datetime_conversion=DatetimeConversion.DATETIME_MS
)
_WRITING = READING.with_options(uuid_representation=UuidRepresentation.STANDARD)
_CONTAINERS = (Mapping, list, tuple)


def encode(document: Mapping[str, Any], label: str = "A query or variable") -> bytes:
    if _is_too_deep(document):
        raise UsageError(f"{label} is nested over {MAX_DEPTH} deep.")
    try:
        return bson.encode(document, codec_options=_WRITING)
    except (bson.errors.BSONError, OverflowError, ValueError) as error:
        raise UsageError(f"{label} holds a value that BSON cannot: {error}.") from None


def _is_too_deep(document: Mapping[str, Any]) -> bool:
    level: list[Any] = [document]
    # A variable reaches the engine inside two documents.
    for _ in range(MAX_DEPTH + 2):
        values = (each.values() if isinstance(each, Mapping) else each for each in level)
        level = [item for each in values for item in each if isinstance(item, _CONTAINERS)]
    return bool(level)


def decode(data: bytes) -> dict[str, Any]:
    return bson.decode(data, READING)


def decode_all(data: bytes | bytearray | memoryview) -> list[dict[str, Any]]:
    return bson.decode_all(data, READING)
