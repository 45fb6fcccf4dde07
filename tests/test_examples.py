"""Each job in jobs/, against an answer worked out in Python from the fixtures."""

import math
import re
from collections import Counter, defaultdict
from datetime import UTC, datetime, time
from itertools import pairwise
from statistics import fmean
from zoneinfo import ZoneInfo

import pytest
from bson import DatetimeMS, json_util

import mrjs
from scripts import FIXTURES

JOBS = FIXTURES.parent / "jobs"


def read(name):
    options = json_util.JSONOptions(tz_aware=True, tzinfo=UTC)
    with (FIXTURES / name).open(encoding="utf-8") as lines:
        return [json_util.loads(line, json_options=options) for line in lines]


NEWS = read("news.jsonl")
SOURCES = read("sources.jsonl")


def millis(date):
    return int(DatetimeMS(date))


@pytest.fixture
def example(engine):
    def run(name, **options):
        options = {"input": FIXTURES / "news.jsonl", "splits": 3, **options}
        return mrjs.run(JOBS / f"{name}.js", engine=engine, runner="inline", **options)

    return run


def check_geo_sentiment(records):
    cells = defaultdict(list)
    for doc in NEWS:
        cell = tuple(math.floor(doc["docGeo"][axis] / 10 + 0.5) * 10 for axis in ("lat", "lon"))
        for entity in doc["entities"]:
            if entity["type"] == "Keyword" and "sentiment" in entity:
                cells[cell].append(entity["sentiment"])
    found = [((r["key"]["lat"], r["key"]["lon"]), r["count"], r["sentiment"]) for r in records]
    assert sorted(found) == [
        (cell, len(scores), pytest.approx(sum(scores))) for cell, scores in sorted(cells.items())
    ]


def test_geo_sentiment(example):
    check_geo_sentiment(example("geo_sentiment"))


def test_geo_sentiment_from_mongodb_to_mongodb(example, uri, db):
    db.docs.insert_many(NEWS)
    example("geo_sentiment", uri=uri, input=f"{db.name}.docs", output=f"{db.name}.geo")
    check_geo_sentiment(db.geo.find())


@pytest.mark.parametrize("timezone", ["UTC", "America/New_York"])
def test_sentiment_by_day(example, timezone):
    zone = ZoneInfo(timezone)
    days = defaultdict(list)
    for doc in NEWS:
        day = datetime.combine(doc["publishedDate"].astimezone(zone), time(0), zone)
        days[millis(day)] += [each["sentiment"] for each in doc["entities"] if "sentiment" in each]
    records = example("sentiment_by_day", timezone=timezone)
    assert sorted((millis(r["key"]), r["count"], r["mean"]) for r in records) == [
        (day, len(scores), pytest.approx(fmean(scores))) for day, scores in sorted(days.items())
    ]


WORDS = Counter(
    word
    for doc in NEWS
    for word in re.findall(r"\w+", f"{doc['title']} {doc['description']}".lower())
)


def test_word_count(example):
    assert {"naïve", "東京", "kraków"} <= WORDS.keys()
    assert sorted((r["key"], r["count"]) for r in example("word_count")) == sorted(WORDS.items())


def test_the_commonest_words(example):
    query = '{$output: {sortField: "count", sortDirection: -1, limit: 10}}'
    records = list(example("word_count", query=query))
    assert [r["count"] for r in records] == [count for _, count in WORDS.most_common(10)]
    assert all(WORDS[r["key"]] == r["count"] for r in records)


def test_stories_by_country(example):
    countries = {source["key"]: source["country"] for source in SOURCES}
    expected = Counter(countries[doc["source"]] for doc in NEWS)
    summary = example("stories_by_country", cache={"sources": FIXTURES / "sources.jsonl"})
    assert sorted((r["key"], r["stories"]) for r in summary) == sorted(expected.items())
    assert summary.counters == {}


def test_stories_from_unknown_sources_are_counted(example, tmp_path):
    known = tmp_path / "known.jsonl"
    known.write_text(json_util.dumps(SOURCES[0]))
    unknown = sum(doc["source"] != SOURCES[0]["key"] for doc in NEWS)
    summary = example("stories_by_country", cache={"sources": known})
    assert list(summary) == [{"key": SOURCES[0]["country"], "stories": len(NEWS) - unknown}]
    assert summary.counters == {"stories from unknown sources": unknown}


def test_longest_gap(example):
    expected = []
    for source in SOURCES:
        dates = sorted(doc["publishedDate"] for doc in NEWS if doc["source"] == source["key"])
        start, end = max(pairwise(dates), key=lambda pair: pair[1] - pair[0])
        expected.append((source["key"], len(dates), (end - start).total_seconds(), millis(end)))
    records = example("longest_gap", sort={"publishedDate": 1})
    found = [(r["key"], r["stories"], r["gapSeconds"], millis(r["gapEnded"])) for r in records]
    assert sorted(found) == expected


def test_longest_gap_refuses_dates_out_of_order(example):
    with pytest.raises(mrjs.ScriptError, match="out of order"):
        example("longest_gap", sort={"publishedDate": -1})
