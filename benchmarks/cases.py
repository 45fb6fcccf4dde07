"""The work that is timed: each case is one job on one data set."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

from pymongo import MongoClient

from benchmarks import orders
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

    def _is_loaded(self, client: MongoClient[Document]) -> bool:
        """Whether an earlier run left all of these documents, and the generator is unchanged."""
        collection = client[self.database][self.collection]
        first = next(iter(self.generate(self.count)))
        return collection.count_documents({}) == self.count and bool(collection.find_one(first))

    def load(self, client: MongoClient[Document]) -> None:
        # The check reads every document, so whoever runs first finds the server's cache warm too.
        if self._is_loaded(client):
            return
        print(f"Loading {self.count:,} documents into {self.namespace}", file=sys.stderr)
        collection = client[self.database][self.collection]
        collection.drop()
        documents = iter(self.generate(self.count))
        while batch := list(islice(documents, BATCH)):
            collection.insert_many(batch)
        # Otherwise the server would write the data to disk during the first timed run.
        client.admin.command("fsync")


@dataclass(frozen=True)
class Case:
    #: Each contender keeps its version of the job under this name.
    name: str
    data: Dataset
    flags: tuple[str, ...] = ()
    #: Whether its reduce can also combine.
    combines: bool = True

    @property
    def script(self) -> str:
        return "jobs/geo_sentiment.js" if self.name == "geo" else f"benchmarks/jobs/{self.name}.js"


PRODUCTS = Dataset("shop", "products", orders.SKUS, orders.products)


def all_cases(scale: float) -> list[Case]:
    stories = Dataset("news", "docs", round(1_000_000 * scale), news.documents)
    sales = Dataset("shop", "orders", round(3_000_000 * scale), orders.orders)
    return [
        *(Case(name, stories) for name in ("geo", "words", "entities")),
        *(Case(name, sales) for name in ("customers", "hot_key")),
        Case("join", sales, ("--cache", f"products={PRODUCTS.namespace}")),
        Case("median", sales, combines=False),
    ]
