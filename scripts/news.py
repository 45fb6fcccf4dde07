"""Generate made-up news documents, the same ones on every run.

`python -m scripts.news` rewrites fixtures/. The benchmarks draw on the same stream.
"""

import random
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from bson import ObjectId, json_util

from scripts import FIXTURES

Document = dict[str, Any]

SEED = 1
FIXTURE_COUNT = 200
FIRST_DAY = datetime(2024, 3, 1, tzinfo=UTC)
PERIOD = timedelta(days=14)

# Name, country, latitude and longitude. Each city has one wire service.
CITIES = [
    ("São Paulo", "Brazil", -23.55, -46.63),
    ("Zürich", "Switzerland", 47.38, 8.54),
    ("Nairobi", "Kenya", -1.29, 36.82),
    ("東京", "Japan", 35.68, 139.69),
    ("Montréal", "Canada", 45.50, -73.57),
    ("Mumbai", "India", 19.08, 72.88),
    ("Sydney", "Australia", -33.87, 151.21),
    ("Kraków", "Poland", 50.06, 19.94),
]
TOPICS = [
    *("energy", "harvest", "housing", "inflation", "rainfall", "railways"),
    *("schools", "shipping", "tourism", "trade", "wages", "water"),
]
COMPANIES = [f"Example {trade}" for trade in ("Freight", "Foods", "Power", "Steel", "Textiles")]
SUBJECTS = [
    *("the council", "a new survey", "the port authority", "a café owners' group"),
    *("the regional bank", "a farmers' union", "the weather office", "an exporters' guild"),
]
VERBS = ["reports", "expects", "doubts", "welcomes", "disputes", "predicts"]
CHANGES = ["a sharp rise", "a slow recovery", "little change", "a record fall", "steady growth"]
ENDINGS = [
    *("this spring", "after a long winter", "despite naïve forecasts", "for a third month"),
    *("as costs near €2 million", "across the region", "before the next budget"),
]


def sources() -> list[Document]:
    """One record for each value that a document's `source` can have."""
    return [
        {"key": _source_key(index), "name": f"Example Wire {city}", "country": country}
        for index, (city, country, _, _) in enumerate(CITIES)
    ]


def documents(count: int) -> Iterator[Document]:
    """`count` documents of about 1.3 KB in BSON, in `_id` order, spread evenly over PERIOD."""
    rng = random.Random(SEED)
    # Drawing whole sentences from a pool keeps a million documents quick to make.
    sentences = [_sentence(rng) for _ in range(5000)]
    for number in range(count):
        published = (FIRST_DAY + PERIOD * ((number + rng.random()) / count)).replace(microsecond=0)
        index = rng.randrange(len(CITIES))
        city, _, lat, lon = CITIES[index]
        topics = rng.sample(TOPICS, rng.randint(2, 5))
        yield {
            "_id": ObjectId(int(published.timestamp()).to_bytes(4) + number.to_bytes(8)),
            "title": f"{city}: {rng.choice(CHANGES)} in {topics[0]}",
            "description": " ".join(rng.choices(sentences, k=rng.randint(5, 9))),
            "source": _source_key(index),
            "publishedDate": published,
            "docGeo": {
                "lat": round(lat + rng.uniform(-2, 2), 4),
                "lon": round(lon + rng.uniform(-2, 2), 4),
            },
            "tags": topics[:2],
            "entities": [
                _entity(rng, city, "Place"),
                _entity(rng, rng.choice(COMPANIES), "Company"),
                *(_entity(rng, topic, "Keyword") for topic in topics),
            ],
        }


def _source_key(index: int) -> str:
    return f"wire-{index + 1:02}"


def _sentence(rng: random.Random) -> str:
    subject, verb, change, topic, ending = map(
        rng.choice, (SUBJECTS, VERBS, CHANGES, TOPICS, ENDINGS)
    )
    return f"{subject} {verb} {change} in {topic} {ending}.".capitalize()


def _entity(rng: random.Random, name: str, kind: str) -> Document:
    entity: Document = {"name": name, "type": kind}
    if rng.random() < 0.8:
        entity["sentiment"] = rng.randint(-1000, 1000) / 1000
    entity["relevance"] = rng.randint(1, 1000) / 1000
    entity["frequency"] = rng.randint(1, 9)
    return entity


def _write(path: Path, records: Iterable[Document]) -> None:
    lines = (json_util.dumps(record, ensure_ascii=False) + "\n" for record in records)
    path.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    _write(FIXTURES / "news.jsonl", documents(FIXTURE_COUNT))
    _write(FIXTURES / "sources.jsonl", sources())
