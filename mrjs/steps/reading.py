"""Reads a source in the driver, for a cache, a list of rules or the like."""

from collections.abc import Generator, Sequence
from contextlib import closing

from mrjs.job.selection import Selection
from mrjs.steps.stage import Feed, Setting, Stage, StageRun
from mrjs.stores.base import Parallelism, Source


def records(sources: Sequence[Source], setting: Setting) -> Generator[bytes, None, None]:
    """All that some sources hold, in order, as batches of BSON documents."""
    for source in sources:
        for split in source.split(Selection(), Parallelism(splits=1)):
            with closing(split.read()) as batches:
                feed = Feed(batches, split.format, split.locate)
                with closing(StageRun(Stage("copy"), setting, feed).batches()) as copied:
                    yield from (batch.data for batch in copied if batch)
