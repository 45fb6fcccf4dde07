"""What stands around and between the batches of records in an output file."""

from typing import NamedTuple

from mrjs.stores.files.paths import format_of


class Framing(NamedTuple):
    opening: bytes = b""
    separator: bytes = b""
    closing: bytes = b""
    #: The whole of a file with no records.
    empty: bytes = b""

    def body(self, batch: bytes) -> bytes:
        """A batch of lines, as it stands between two separators."""
        if not self.separator:
            return batch
        return batch.removesuffix(b"\n").replace(b"\n", self.separator)


def framing_of(name: str) -> Framing:
    return Framing(b"[\n", b",\n", b"\n]\n", b"[]\n") if format_of(name) == ".json" else Framing()
