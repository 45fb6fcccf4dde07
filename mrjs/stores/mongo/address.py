"""Where a collection is: a server, a database and a name."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from pymongo.errors import PyMongoError
from pymongo.uri_parser import parse_uri

from mrjs.errors import UsageError, redact

_DEFAULT_URI = "mongodb://localhost:27017"
_URI = re.compile(
    r"(?P<server>mongodb(?:\+srv)?://[^/?]*)/?(?P<path>[^?]*)(?P<options>.*)", re.DOTALL
)
_DATABASE = re.compile(r'[^/\\ "$\0]+')
_COLLECTION = re.compile(r"[^$\0.][^$\0]*")
#: Taken for a collection, `--output report.xlsx` would make a database named report.
_OTHER_FILES = ("xlsx", "xls", "ods", "parquet", "avro", "txt")
_ESCAPING = (
    "The MongoDB URI is not valid. In a user name or password, write @ as %40, : as %3A, "
    "/ as %2F, ? as %3F and % as %25."
)


@dataclass(frozen=True)
class Address:
    uri: str = field(repr=False)
    database: str
    collection: str

    @property
    def name(self) -> str:
        return f"{self.database}.{self.collection}"

    @property
    def login(self) -> str:
        """Equal for two addresses that name the same servers and the same user."""
        return _check_uri(self.uri)["server"]


def parse_address(text: str, uri: str | None) -> Address:
    """`db.collection` on the server at `uri`, or a URI whose path is `db.collection`."""
    if "://" not in text:
        uri = (uri or os.environ.get("MONGODB_URI") or _DEFAULT_URI).strip()
        default = unquote(_check_uri(uri)["path"])
        if default and "." not in text:
            raise UsageError(f"{redact(text)!r} needs its database. Did you mean {default}.{text}?")
        database, collection = _names(text)
        if collection.lower() in _OTHER_FILES:
            raise UsageError(
                f"{text} looks like a file, and mrjs knows no .{collection} format. Use a .csv or "
                f".jsonl file. For a collection of this name, write mongodb://HOST/{text}."
            )
        return Address(uri, database, collection)
    parts = _check_uri(text)
    if "." not in parts["path"]:
        raise UsageError(
            f"{redact(text)} names no collection. End its path with /database.collection."
        )
    database, collection = _names(unquote(parts["path"]))
    # The database stays in the path, where it is the default authSource.
    return Address(f"{parts['server']}/{quote(database)}{parts['options']}", database, collection)


def _check_uri(uri: str) -> re.Match[str]:
    """Messages do not quote the URI: in a malformed one, the password could be anywhere."""
    parts = _URI.fullmatch(uri)
    if not parts:
        raise UsageError("A MongoDB URI must begin with mongodb:// or mongodb+srv://.")
    if "@" in parts["path"] or parts["server"].count("@") > 1:
        raise UsageError(_ESCAPING)
    try:
        parse_uri(uri)
    except (PyMongoError, ValueError, TypeError, OSError) as error:
        if "@" in parts["options"]:
            raise UsageError(_ESCAPING) from None
        reason = redact(str(error).removesuffix(" Refer to docstring."))
        raise UsageError(f"The MongoDB URI cannot be used: {reason}") from None
    return parts


def _names(text: str) -> tuple[str, str]:
    database, _, collection = text.partition(".")
    if not (database and collection):
        raise UsageError(f"{redact(text)!r} is not a collection. Write database.collection.")
    if not _DATABASE.fullmatch(database) or len(database.encode(errors="replace")) > 63:
        raise UsageError(
            f"{redact(database)!r} cannot be the name of a database, which has at most 63 bytes "
            'and no space, /, \\, " or $.'
        )
    if not _COLLECTION.fullmatch(collection):
        raise UsageError(
            f"{redact(collection)!r} cannot be the name of a collection, which has no $ and "
            "does not begin with a dot."
        )
    return database, collection
