"""Finds things in BSON without decoding it, so that no value changes on the way."""

from collections.abc import Iterator
from typing import NamedTuple

from bson.binary import UuidRepresentation
from bson.codec_options import CodecOptions, DatetimeConversion
from bson.raw_bson import RawBSONDocument

from mrjs.stores.base import Buffer

RAW = CodecOptions(
    document_class=RawBSONDocument,
    datetime_conversion=DatetimeConversion.DATETIME_MS,
    uuid_representation=UuidRepresentation.STANDARD,
    unicode_decode_error_handler="replace",
)

_REGEX = 0x0B
_FIXED_SIZES = {1: 8, 6: 0, 7: 12, 8: 1, 9: 8, 10: 0, 16: 4, 17: 8, 18: 8, 19: 16, 127: 0, 255: 0}
# The other types begin with a length, which leaves out this many of their bytes.
_UNCOUNTED = {2: 4, 3: 0, 4: 0, 5: 5, 12: 16, 13: 4, 14: 4, 15: 0}


class Element(NamedTuple):
    name: bytes
    value: memoryview
    #: The type, the name and the value.
    whole: memoryview


def elements(document: Buffer) -> Iterator[Element]:
    """The fields of a document, or the items of an array."""
    view = memoryview(document)
    start = 4
    while kind := view[start]:
        value = _after_text(view, start + 1)
        if kind == _REGEX:
            end = _after_text(view, _after_text(view, value))
        elif kind in _FIXED_SIZES:
            end = value + _FIXED_SIZES[kind]
        else:
            end = value + length_at(view, value) + _UNCOUNTED[kind]
        yield Element(bytes(view[start + 1 : value - 1]), view[value:end], view[start:end])
        start = end


def element(document: Buffer, name: bytes) -> Element:
    return next(found for found in elements(document) if found.name == name)


def document_of(*parts: Buffer) -> bytes:
    """A document or an array made of whole elements."""
    body = b"".join(parts)
    return (len(body) + 5).to_bytes(4, "little") + body + b"\0"


def length_at(data: Buffer, offset: int) -> int:
    return int.from_bytes(data[offset : offset + 4], "little")


def _after_text(view: memoryview, offset: int) -> int:
    while view[offset]:
        offset += 1
    return offset + 1
