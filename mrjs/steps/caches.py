"""What answers `_custom` lookups. runtime/caches/custom.js is the other end.

A small cache is loaded whole into each engine. A large one is asked key by key: on its server if
an index there can answer, and otherwise in a copy on disk, indexed by SQLite.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import orjson

from mrjs.js.engine import Service, heap_bytes
from mrjs.steps.reading import records
from mrjs.steps.stage import Feed, Setting, Stage, StageRun
from mrjs.stores.base import Lookup, Source

_SMALL = 24 << 20


class Finder(Protocol):
    def __call__(self, request: bytes) -> bytes | None: ...


@dataclass(frozen=True)
class Cache:
    #: In the plan's folder, as BSON: every record, or with `lookup` just the first few.
    file: str
    whole: bool
    lookup: Lookup | None = None

    @property
    def index_file(self) -> str:
        return f"{self.file}-index"

    @property
    def files(self) -> list[str]:
        return [self.file] if self.whole or self.lookup else [self.file, self.index_file]


def prepare(sources: Sequence[Source], setting: Setting, path: Path) -> Cache:
    small = min(_SMALL, heap_bytes(setting.sandbox) // 32)
    sizes: list[int] = []
    may_ask_store = len(sources) == 1
    with path.open("wb") as file, closing(records(sources, setting)) as batches:
        for batch in batches:
            sizes.append(file.write(batch))
            if may_ask_store and file.tell() > small:
                may_ask_store = False
                if lookup := sources[0].lookup():
                    return Cache(path.name, whole=False, lookup=lookup)
    cache = Cache(path.name, whole=sum(sizes) <= small)
    if not cache.whole:
        with path.open("rb") as file:
            _build_index(Feed(map(file.read, sizes)), setting, path.with_name(cache.index_file))
    return cache


def _build_index(feed: Feed, setting: Setting, path: Path) -> None:
    import sqlite3

    with closing(sqlite3.connect(path)) as index:
        index.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            "CREATE TABLE places (key TEXT, alias INTEGER, start INTEGER, size INTEGER)"
        )
        with closing(StageRun(Stage("index"), setting, feed).batches()) as batches:
            for batch in filter(None, batches):
                index.executemany(
                    "INSERT INTO places VALUES (?, ?, ?, ?)", orjson.loads(batch.data)
                )
        index.execute("CREATE INDEX by_key ON places (key, alias, start, size)")
        index.commit()


@contextmanager
def services(caches: Mapping[str, Cache], folder: Path) -> Iterator[dict[str, Service]]:
    numbered = list(caches.values())
    finders: dict[str, Finder] = {}

    def start(_: bytes, number: str) -> bytes:
        """All of a small cache, or the first record of a large one."""
        cache = numbered[int(number)]
        with (folder / cache.file).open("rb") as file:
            return file.read(-1 if cache.whole else int.from_bytes(file.peek(4)[:4], "little"))

    def find(request: bytes, number: str) -> bytes | None:
        if number not in finders:
            cache = numbered[int(number)]
            finders[number] = (
                cache.lookup.find if cache.lookup else _disk_finder(cache, folder, stack)
            )
        return finders[number](request)

    with ExitStack() as stack:
        yield {"cache": start, "lookup": find}


def _disk_finder(cache: Cache, folder: Path, stack: ExitStack) -> Finder:
    import sqlite3

    from mrjs.stores.codec import decode

    data = stack.enter_context((folder / cache.file).open("rb"))
    address = (folder / cache.index_file).absolute().as_uri() + "?immutable=1"
    index = stack.enter_context(
        closing(sqlite3.connect(address, uri=True, check_same_thread=False))
    )

    def find(request: bytes) -> bytes | None:
        place = index.execute(
            "SELECT size, start FROM places WHERE key = ? ORDER BY alias, start LIMIT 1",
            [decode(request)["sorted"]],
        ).fetchone()
        return os.pread(data.fileno(), *place) if place else None

    return find
