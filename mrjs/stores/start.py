"""The input of a job that reads one record: its start properties."""

from collections.abc import Generator, Mapping
from typing import Any

from mrjs.job.codec import encode
from mrjs.job.selection import Selection
from mrjs.stores.base import Buffer, Parallelism, Source, Split


class StartSplit(Split):
    format = "bson"

    def __init__(self, properties: Mapping[str, Any]) -> None:
        self._record = encode(properties)

    def read(self) -> Generator[Buffer, None, None]:
        yield self._record

    def fraction(self, records: int, size: int) -> float | None:
        return size / len(self._record)


class StartSource(Source):
    name = "start"
    selects = False

    def __init__(self, properties: Mapping[str, Any]) -> None:
        self._split = StartSplit(properties)

    def split(self, selection: Selection, parallelism: Parallelism) -> list[Split]:
        return [self._split]
