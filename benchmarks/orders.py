"""Small made-up orders, the same ones on every run."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from bson import ObjectId

from scripts.news import Document

SKUS = 5000
_FIRST_DAY = datetime(2024, 1, 1, tzinfo=UTC)
_STATUSES = ["new", "paid", "packed", "shipped", "returned"]


def orders(count: int) -> Iterator[Document]:
    """Documents of about 130 bytes, with fifteen for each customer."""
    rng = random.Random(2)
    for number in range(count):
        at = _FIRST_DAY + timedelta(seconds=number * 5)
        yield {
            "_id": ObjectId(int(at.timestamp()).to_bytes(4) + number.to_bytes(8)),
            "customer": f"c{rng.randrange(max(1, count // 15)):07}",
            "sku": f"sku-{rng.randrange(SKUS):05}",
            "status": rng.choice(_STATUSES),
            "quantity": rng.randint(1, 9),
            "price": rng.randint(100, 20000) / 100,
            "at": at,
        }


def products(count: int) -> Iterator[Document]:
    for number in range(count):
        yield {"_id": f"sku-{number:05}", "category": f"c{number % 40}"}
