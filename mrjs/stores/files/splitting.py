"""Shares a source's files out among tasks."""

import math
from collections.abc import Sequence

from mrjs.stores.base import Parallelism, Split
from mrjs.stores.files.file import File
from mrjs.stores.files.json_file import JsonFile

#: Below this, starting another task costs more than it saves.
_SMALLEST_SPLIT = 4 << 20
_LARGEST_SPLIT = 512 << 20


def split_files(files: Sequence[File], parallelism: Parallelism) -> list[Split]:
    total = sum(file.size for file in files)
    readers = map(JsonFile, files)
    return [split for each in readers for split in each.split(_share(each, total, parallelism))]


def _share(reader: JsonFile, total: int, parallelism: Parallelism) -> int:
    """How many splits one file gets, in a source of `total` bytes."""
    if parallelism.splits:
        count = parallelism.splits
    elif parallelism.docs_per_split:
        return math.ceil(reader.estimate_records() / parallelism.docs_per_split)
    elif not reader.file.seekable:
        return 1
    else:
        rounds = math.ceil(total / (parallelism.workers * _LARGEST_SPLIT))
        count = min(parallelism.workers * rounds, total // _SMALLEST_SPLIT)
    return round(count * reader.file.size / max(total, 1))
