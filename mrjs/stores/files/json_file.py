"""A file of JSON records: where it can be cut, and the bytes of each part.

The records themselves are found in the engine, by records/json.js.
"""

import codecs
import os
import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from mrjs.errors import StoreError
from mrjs.stores.base import Buffer, Shipped, Split

_BATCH = 1 << 20
_WINDOW = 1 << 16
# A string holds no raw line break, and inside an array or an object a comma would stand between
# the braces. So in valid JSON this is the gap between two records, however they are laid out.
_GAP = re.compile(rb"\}[ \t\r]*\n\s*(?=\{)")


@dataclass(frozen=True)
class JsonFile:
    """A file as it was when the run was planned. Whatever is appended later is not read."""

    path: str
    name: str
    size: int
    #: None for a copy that was shipped.
    inode: int | None

    @classmethod
    def at(cls, path: str, name: str) -> Self:
        status = os.stat(path)
        return cls(path, name, status.st_size, status.st_ino)

    def blocks(self, start: int, end: int, size: int = _BATCH) -> Iterator[bytes]:
        try:
            with open(Shipped.folder / self.path, "rb") as file:
                replaced = self.inode not in (None, os.fstat(file.fileno()).st_ino)
                file.seek(start)
                while start < end:
                    block = file.read(min(size, end - start))
                    if replaced or not block:
                        raise StoreError(f"{self.name} changed during the run. Run the job again.")
                    start += len(block)
                    yield block
        except OSError as error:
            raise StoreError(f"Cannot read {self.name}: {error.strerror}.") from error

    def estimate_records(self) -> float:
        head = self._head()
        return (len(_GAP.findall(head)) + 1) * self.size / max(len(head), 1)

    def split(self, count: int) -> list[Split]:
        """Up to `count` parts of about one size, and at least one."""
        head = self._head()
        cuts = [len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0]
        is_array = head[cuts[0] :].lstrip().startswith(b"[")
        for index in range(1, 1 if is_array else count):
            # Starting a little early finds the gap that ends just there.
            cut = self._next_record(max(cuts[-1], self.size * index // count - len(b"}\r\n")))
            if cut is None:
                break
            cuts.append(cut)
        return [JsonSplit(self, start, end) for start, end in pairwise([*cuts, self.size])]

    def _head(self) -> bytes:
        return b"".join(self.blocks(0, min(self.size, _WINDOW)))

    def _next_record(self, position: int) -> int | None:
        # A gap that straddles two blocks is missed, which only moves the cut to the next one.
        for block in self.blocks(position, self.size, _WINDOW):
            if gap := _GAP.search(block):
                return position + gap.end()
            position += len(block)
        return None


@dataclass
class JsonSplit(Split):
    file: JsonFile
    start: int
    end: int

    format = "json"

    def read(self) -> Generator[Buffer, None, None]:
        decoder = codecs.getincrementaldecoder("utf-8")()
        size = 0
        for block in self.file.blocks(self.start, self.end):
            size += len(block)
            try:
                decoder.decode(block, final=self.start + size == self.end)
            except UnicodeDecodeError as error:
                place = self.locate(size - len(error.object) + error.start)
                raise StoreError(
                    f"{place}: the text is not UTF-8 (byte 0x{error.object[error.start]:02x}: "
                    f"{error.reason}). If the file is in another encoding, such as UTF-16 or "
                    "Latin-1, save it as UTF-8."
                ) from None
            yield block

    def fraction(self, records: int, size: int) -> float:
        return size / (self.end - self.start) if self.end > self.start else 1.0

    def locate(self, offset: int) -> str:
        before = self.file.blocks(0, min(self.start + offset, self.end))
        line = 1 + sum(block.count(b"\n") for block in before)
        return f"{self.file.name}:{line}"

    def shipped(self, ship: Callable[[str], str]) -> Split:
        return replace(self, file=replace(self.file, path=ship(self.file.path), inode=None))
