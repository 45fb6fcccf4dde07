"""BSON for settings and single lookups, with every date and type kept as it is."""

from collections.abc import Mapping
from typing import Any

import bson
from bson.binary import UuidRepresentation
from bson.codec_options import CodecOptions, DatetimeConversion

from mrjs.errors import UsageError

READING: CodecOptions[dict[str, Any]] = CodecOptions(
    datetime_conversion=DatetimeConversion.DATETIME_MS
)
_WRITING = READING.with_options(uuid_representation=UuidRepresentation.STANDARD)


def encode(document: Mapping[str, Any]) -> bytes:
    try:
        return bson.encode(document, codec_options=_WRITING)
    except (bson.errors.BSONError, OverflowError, ValueError, RecursionError) as error:
        raise UsageError(f"A query or variable holds a value that BSON cannot: {error}") from None


def decode(data: bytes) -> dict[str, Any]:
    return bson.decode(data, READING)


def decode_all(data: bytes | bytearray | memoryview) -> list[dict[str, Any]]:
    return bson.decode_all(data, READING)
