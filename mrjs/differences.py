"""Where two runs' results differ, apart from the rounding of floating-point sums."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from bson import json_util

#: The records of each key, under the key's JSON.
Results = dict[str, list[dict[str, Any]]]
#: The names that lead to a field of a record. With none, it is the record's being there at all.
Field = tuple[str, ...]

_TOLERANCE = 1e-9
_EXACT = 2**53


def as_json(value: Any) -> str:
    return json_util.dumps(value, ensure_ascii=False)


def by_key(records: Iterable[dict[str, Any]]) -> Results:
    results: Results = {}
    for record in records:
        key = record.get("key", record.get("_id"))
        results.setdefault(as_json(key), []).append(record)
    return results


def differences(left: Results, right: Results) -> Iterator[tuple[str, Field]]:
    for key in left | right:
        yield from ((key, field) for field in _fields(left.get(key), right.get(key), ()))


def _fields(left: Any, right: Any, field: Field) -> Iterator[Field]:
    if isinstance(left, dict) and isinstance(right, dict):
        for name in left | right:
            if name in left and name in right:
                yield from _fields(left[name], right[name], (*field, name))
            else:
                yield (*field, name)
    elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        for one, other in zip(left, right, strict=True):
            yield from _fields(one, other, field)
    elif not _same(left, right):
        yield field


def _same(left: Any, right: Any) -> bool:
    if not all(isinstance(n, int | float) and not isinstance(n, bool) for n in (left, right)):
        return as_json(left) == as_json(right)
    if isinstance(left, int) and isinstance(right, int) and abs(left) < _EXACT:
        return left == right
    both_nan = math.isnan(left) and math.isnan(right)
    return both_nan or math.isclose(left, right, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
