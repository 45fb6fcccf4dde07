"""Decide whether two contenders gave the same answer."""

import math
from collections.abc import Sequence

from pymongo.collection import Collection

from scripts.news import Document


def read(collection: Collection[Document]) -> list[Document]:
    """Any contender's records as `{key, ...fields}`, in key order."""
    # Whichever of the two fields holds the key, the server puts it in the same order.
    return [_normal(record) for record in collection.find(sort=["key", "_id"], allow_disk_use=True)]


def _normal(record: Document) -> Document:
    identity = record.pop("_id")
    fields = record.pop("value") if isinstance(record.get("value"), dict) else {}
    return {"key": identity, **record, **fields}


def difference(ours: Sequence[Document], theirs: Sequence[Document]) -> str | None:
    """Describe the first difference between two lists of records in key order, if there is one."""
    if len(ours) != len(theirs):
        return f"{len(ours)} records against {len(theirs)}"
    for left, right in zip(ours, theirs, strict=True):
        if not _same(left, right):
            return f"{left} against {right}"
    return None


def _same(left: object, right: object) -> bool:
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_same(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_same, left, right))
    if isinstance(left, int | float) and isinstance(right, int | float):
        # A sum of doubles depends on the order in which they were added.
        return math.isclose(left, right, rel_tol=1e-9, abs_tol=1e-6)
    return left == right
