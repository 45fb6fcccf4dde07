"""The modes append, merge and reduce, and `--since`, as jobs meet them."""

import time

import pytest
from bson import ObjectId, Regex
from mongo_stores import failing

from mrjs.errors import StoreError, UsageError
from mrjs.stores.mongo.marks import forget_marks

EACH = """
function map(key, doc) { emit(doc.k, doc.v); }
function reduce(key, values) { for (const value of values) emit(key, value); }
"""
SUM = """
function map(key, doc) { emit(doc.k, { n: doc.n }); }
function reduce(key, values) {
  let n = 0;
  for (const value of values) n += value.n;
  emit(key, { n });
}
"""
KEYS = [None, 1, "1", [], [1], [1, 2], [[1, 2]], [None], {"a": 1, "b": 2}, {"b": 2, "a": 1}, "ab"]


@pytest.fixture
def job(run, uri, db):
    def job(script, records, mode, **options):
        return run(script, records, uri=uri, output=f"{db.name}.out", mode=mode, **options)

    yield job
    assert not [name for name in db.list_collection_names() if name.startswith("tmp.")]


@pytest.fixture
def copy(pipeline, uri, db):
    def copy(records, mode, **options):
        steps = [{"rows": {"each": "1"}}]
        return pipeline(steps, records, uri=uri, output=f"{db.name}.out", mode=mode, **options)

    return copy


def pairs(*items):
    return [{"k": key, "v": value} for key, value in items]


def stored(db, field="value"):
    return sorted((record["key"], record[field]) for record in db.out.find())


def test_append_adds_and_ages(job, db):
    for days in 1, 3:
        made = int(time.time() - days * 86400).to_bytes(4)
        db.out.insert_one({"_id": ObjectId(made + bytes(8)), "key": "a", "value": days})
    db.out.insert_one({"_id": 0, "key": "a", "value": 0})
    job(EACH, pairs(("a", 7)), "append", keep_days=2)
    assert stored(db) == [("a", 0), ("a", 1), ("a", 7)]


def test_append_overwrites_nothing(copy, db):
    copy([{"_id": 1, "n": 1}], "append")
    with pytest.raises(StoreError, match="already has a record with the _id 1"):
        copy([{"_id": 0}, {"_id": 1, "n": 2}], "append")
    assert list(db.out.find()) == [{"_id": 1, "n": 1}]


def test_merge_by_id_adds_records_that_have_none(copy, db):
    copy([{"_id": 1, "n": 1}, {"n": 2}], "merge")
    copy([{"_id": 1, "n": 3}, {"n": 2}], "merge")
    assert sorted(record["n"] for record in db.out.find()) == [2, 2, 3]


def test_merge_refuses_to_add_every_row_again(copy, db):
    copy([{"at": 1}], "merge")
    with pytest.raises(StoreError, match="none has one"):
        copy([{"at": 1}], "merge")
    assert db.out.count_documents({}) == 1


def test_merge_replaces_all_the_records_of_a_key(job, db):
    db.out.insert_many({"_id": n, "key": key, "value": 0} for n, key in enumerate("aaabc"))
    job(EACH, pairs(("a", 1), ("b", 2), ("b", 3), ("d", 4)), "merge")
    assert stored(db) == [("a", 1), ("b", 2), ("b", 3), ("c", 0), ("d", 4)]
    assert db.out.find_one({"key": "a"})["_id"] in (0, 1, 2)
    assert db.out.find_one({"_id": 3})["value"] in (2, 3)
    assert "key_1" in db.out.index_information()


@pytest.mark.parametrize(("mode", "changed"), [("merge", 1), ("reduce", 11)])
@pytest.mark.parametrize("start", range(3))
@pytest.mark.parametrize("scanned_per_lookup", [0, 1000], ids=["lookup", "scan"])
def test_keys_match_only_when_equal(job, db, monkeypatch, mode, changed, start, scanned_per_lookup):
    monkeypatch.setattr("mrjs.stores.mongo.blending._SCANNED_PER_LOOKUP", scanned_per_lookup)
    keys = [*KEYS, Regex("a")]
    db.out.insert_many({"_id": at, "key": key, "n": 10} for at, key in enumerate(keys))
    db.out.insert_one({"_id": 99, "n": 10})
    job(SUM, [{"k": key, "n": 1} for key in keys[start::3]], mode)
    expected = {at: changed if at % 3 == start else 10 for at in range(len(keys))} | {99: 10}
    assert {record["_id"]: record["n"] for record in db.out.find()} == expected


@pytest.mark.parametrize("mode", ["append", "merge"])
def test_odd_field_names_are_published(job, db, mode):
    db.out.insert_one({"key": "a"})
    job(EACH, pairs(("a", {"$x": 1, "y.z": {"$w": "$key"}})), mode)
    last = list(db.out.find({}, {"_id": 0}))[-1]
    assert last == {"key": "a", "$x": 1, "y.z": {"$w": "$key"}}


def test_reduce_refuses_two_records_for_a_key(job, db):
    job(EACH, pairs(("a", 1)), "reduce")
    with pytest.raises(StoreError, match='several records for the key "a"'):
        job(EACH, pairs(("a", 2)), "reduce")
    assert stored(db) == [("a", 1)]


@pytest.mark.parametrize("mode", ["append", "merge"])
def test_a_unique_index_refuses_before_anything_changes(job, db, mode):
    job(EACH, pairs(("a", 1), ("z", 2)), mode)
    db.out.create_index("value", unique=True)
    with pytest.raises(StoreError, match="unique index value_1"):
        job(EACH, pairs(("a", 5), ("b", 6), ("c", 2)), mode)
    assert stored(db) == [("a", 1), ("z", 2)]


def test_a_unique_key_is_rehearsed_once_it_holds_arrays(job, db):
    db.out.create_index("key", unique=True)
    job(EACH, pairs(([1, 2], 1)), "merge")
    with pytest.raises(StoreError, match="unique index key_1"):
        job(EACH, pairs((0, 1), (2, 1)), "merge")
    assert stored(db) == [([1, 2], 1)]


def test_records_may_trade_unique_values(job, db):
    db.out.create_index("value", unique=True)
    job(EACH, pairs(("a", 1), ("b", 2)), "merge")
    job(EACH, pairs(("a", 2), ("b", 1)), "merge")
    assert stored(db) == [("a", 2), ("b", 1)]


@pytest.mark.parametrize(
    ("options", "mode", "message"),
    [
        ({"capped": True, "size": 4096}, "append", "capped"),
        ({"collation": {"locale": "en", "strength": 1}}, "merge", "collation"),
    ],
)
def test_outputs_that_cannot_take_a_mode_are_refused(job, db, options, mode, message):
    db.create_collection("out", **options)
    with pytest.raises(UsageError, match=message):
        job(EACH, pairs(("a", 1)), mode)


@pytest.mark.parametrize("mode", ["append", "merge", "reduce"])
def test_indexes_are_added_in_every_mode(job, db, mode):
    db.out.insert_one({"key": "z"})
    job(SUM, [{"k": "a", "n": 1}], mode, query={"$output": {"indexes": [{"n": -1}]}})
    assert "n_-1" in db.out.index_information()


def test_errors_are_added_to_a_collection_and_replace_a_file(job, db, tmp_path):
    script = EACH.replace("emit(doc.k, doc.v)", "throw new Error('no')")
    for errors in [f"{db.name}.errors", str(tmp_path / "errors.jsonl")] * 2:
        job(script, pairs(("a", 1)), "append", max_errors=1, errors=errors)
    assert db.errors.count_documents({}) == 2
    assert len((tmp_path / "errors.jsonl").read_text().splitlines()) == 1


@pytest.fixture
def count(job, db):
    """Adds documents, runs the job, and gives the total that the output then holds."""

    def count(*documents, mode="reduce", source=None, **options):
        for document in documents:
            db.docs.insert_one({"k": "a", "n": 1, **document})
        options = {"since": "at", **options}
        job(SUM, source or f"{db.name}.docs", mode, **options)
        return sum(record["n"] for record in db.out.find())

    return count


@pytest.mark.parametrize(
    ("mode", "totals"),
    [("reduce", [2, 2, 3]), ("append", [2, 2, 3]), ("merge", [2, 2, 1]), ("replace", [2, 0, 1])],
)
def test_since_reads_each_document_once(count, mode, totals):
    batches = [{"at": 1}, {"at": 2.5}], [], [{"at": 3}]
    assert [count(*batch, mode=mode) for batch in batches] == totals


@pytest.mark.parametrize("field", ["_id", "a.b"])
def test_since_takes_ids_and_dotted_names(count, field):
    assert count({"a": {"b": "x"}}, since=field) == 1
    assert count({"a": {"b": "y"}}, since=field) == 2


@pytest.mark.parametrize("sort", [None, {"n": 1}])
def test_since_keeps_inputs_apart(count, db, tmp_path, sort):
    path = tmp_path / "log.jsonl"
    db.other.insert_one({"k": "a", "n": 1, "at": 500})
    inputs = [f"{db.name}.docs", f"{db.name}.other", str(path)]
    path.write_text('{"k": "a", "n": 1, "at": 50}\n')
    assert count({"at": 1}, source=inputs, sort=sort) == 3
    path.write_text(path.read_text() + '{"k": "a", "n": 1, "at": 51}\n')
    assert count({"at": 2}, source=inputs, sort=sort) == 5
    assert count(source=inputs, sort=sort) == 5


def test_the_mark_stays_within_the_query(count):
    assert count({"at": 1}, {"at": 2}, {"at": "x"}, query={"at": {"$lt": 2}}) == 1
    assert count(query={"at": {"$lt": 3}}) == 2


@pytest.mark.parametrize("odd", ["2", [2, 9], float("nan"), True])
def test_since_refuses_what_a_range_would_miss(count, odd):
    count({"at": 1})
    with pytest.raises(UsageError, match="--since takes"):
        count({"at": odd}, {"at": 20})


def test_since_passes_over_documents_without_the_field(count):
    with pytest.raises(UsageError, match=r"No record of .* has at"):
        count({})
    assert count({"at": None}, {"at": 1}) == 1


def test_since_refuses_a_limit_another_field_and_a_replaced_output(count):
    count({"at": 1})
    with pytest.raises(UsageError, match="limit"):
        count(limit=1)
    with pytest.raises(UsageError, match="says nothing about _id"):
        count(since="_id")
    count(since=None, mode="replace")
    with pytest.raises(UsageError, match="has been replaced"):
        count()


def test_the_mark_starts_again_only_when_told(count, uri, db):
    count({"at": 1})
    assert count({"at": 2}, debug=True) == 1
    assert count() == 2
    db.out.drop()
    assert count() == 2
    forget_marks(uri, "job")
    with pytest.raises(UsageError, match="could count them twice"):
        count()


@pytest.mark.parametrize("mode", ["append", "reduce"])
def test_a_first_run_with_since_does_not_add_to_a_full_run(count, mode):
    count({"at": 1}, {"at": 2}, since=None, mode=mode)
    with pytest.raises(UsageError, match="job has no mark"):
        count(mode=mode)
    assert count(mode=mode, query={"at": {"$gt": 2}}) == 2
    assert count({"at": 3}, mode=mode) == 3


def test_another_title_may_add_only_another_input(count, db):
    count({"at": 1})
    with pytest.raises(UsageError, match="Give the job the title job"):
        count(set={"title": "renamed"})
    db.other.insert_one({"k": "a", "n": 10, "at": 1})
    assert count(source=f"{db.name}.other", set={"title": "other"}) == 11


def test_since_without_a_mode_does_not_offer_replace(count):
    count({"at": 1}, mode=None)
    with pytest.raises(UsageError, match="To keep earlier results, use --mode reduce"):
        count({"at": 2}, mode=None)
    assert count() == 2


@pytest.mark.parametrize("mode", ["replace", "append", "merge", "reduce"])
def test_the_next_run_completes_the_output_its_errors_and_its_mark(mongod, job, db, mode):
    script = SUM.replace("{ emit(doc.k", "{ if (!doc.k) throw new Error('no'); emit(doc.k")

    def again(*documents):
        db.docs.insert_many({"n": 1, **document} for document in documents)
        errors = {"max_errors": 1, "errors": f"{db.name}.errors"}
        job(script, f"{db.name}.docs", mode, since="_id", **errors)

    again({"k": "a"})
    # The first write to the marks only tries the user's rights.
    fault = failing(mongod, "update", {"skip": 1}, errorCode=8, namespace="mrjs.marks")
    with fault, pytest.raises(StoreError, match="next run"):
        again({"k": "b"}, {})
    again({"k": "c"})
    assert stored(db, "n") == [(key, 1) for key in ("c" if mode == "replace" else "abc")]
    assert db.errors.count_documents({}) == (mode != "replace")
