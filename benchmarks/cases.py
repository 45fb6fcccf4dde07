"""The work that is timed: each case is one job on one data set."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

from pymongo import MongoClient

from scripts import news
from scripts.news import Document

BATCH = 10_000


@dataclass(frozen=True)
class Dataset:
    database: str
    collection: str
    count: int
    generate: Callable[[int], Iterable[Document]]

    @property
    def namespace(self) -> str:
        return f"{self.database}.{self.collection}"

    def is_loaded(self, client: MongoClient[Document]) -> bool:
        """Whether an earlier run left all of these documents, and the generator is unchanged."""
        collection = client[self.database][self.collection]
        first = next(iter(self.generate(self.count)))
        return collection.count_documents({}) == self.count and bool(collection.find_one(first))

    def load(self, client: MongoClient[Document]) -> None:
        collection = client[self.database][self.collection]
        collection.drop()
        documents = iter(self.generate(self.count))
        while batch := list(islice(documents, BATCH)):
            collection.insert_many(batch)
        # Otherwise the server would write the data to disk during the first timed run.
        client.admin.command("fsync")


@dataclass(frozen=True)
class Case:
    name: str
    # Each contender keeps its version of the job under this name.
    job: str
    data: Dataset


def all_cases(documents: int) -> list[Case]:
    return [
        Case("geo", "geo_sentiment", Dataset("news", "docs", documents, news.documents)),
        Case("geo-small", "geo_sentiment", Dataset("news", "small", 100, news.documents)),
    ]
