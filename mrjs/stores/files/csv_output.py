"""Records as a table, with a column for every field that any of them has."""

import csv
import marshal
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Any

import orjson

#: A spreadsheet would take such a cell for a formula, some of them after trimming it.
_FORMULA = re.compile(r"[\t\r\n]|[\s\0\ufeff]*[-=+@\uff0d\uff1d\uff0b\uff20]")
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001


class Table:
    """Holds the rows on disk until the last column is known."""

    def __init__(self, delimiter: str) -> None:
        self._delimiter = delimiter
        self._columns: dict[str, None] = {}
        self._staged = tempfile.TemporaryFile()  # noqa: SIM115
        self._sizes: list[int] = []

    def add(self, lines: bytes) -> None:
        """Takes relaxed Extended JSON, a record on each line."""
        records = list(map(orjson.loads, lines.splitlines()))
        for names in dict.fromkeys(map(tuple, records)):
            self._columns.update(dict.fromkeys(names))
        columns = [_cells([record.get(name) for record in records]) for name in self._columns]
        self._sizes.append(self._staged.write(marshal.dumps((len(records), columns))))
        # A process forked later would inherit whatever was buffered, and could write it again.
        self._staged.flush()

    def pieces(self) -> Iterator[bytes]:
        if not self._columns:
            return
        yield self._text([map(_inert, self._columns)])
        self._staged.seek(0)
        for size in self._sizes:
            count, columns = marshal.loads(self._staged.read(size))
            later = [[None] * count] * (len(self._columns) - len(columns))
            yield self._text(zip(*columns, *later, strict=True))

    def close(self) -> None:
        with suppress(OSError):
            self._staged.close()

    def _text(self, rows: Iterable[Iterable[Any]]) -> bytes:
        lines: list[str] = []
        # Before Python 3.13, a CR in a cell is quoted only if the lines end with one too.
        csv.writer(SimpleNamespace(write=lines.append), delimiter=self._delimiter).writerows(rows)
        return "".join([f"{line[:-2]}\n" for line in lines]).encode()


def _cells(values: list[Any]) -> list[Any]:
    """One column. The writer spells numbers and nulls itself."""
    kinds = set(map(type, values))
    if kinds <= {int, float, type(None)} or (
        kinds == {str} and not any(map(_FORMULA.match, values))
    ):
        return values
    return list(map(_cell, values))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return _inert(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, dict | list):
        return value
    if isinstance(value, dict) and len(value) == 1:
        ((form, inner),) = value.items()
        if isinstance(inner, str) and form in ("$oid", "$date", "$numberDouble", "$numberDecimal"):
            return inner if re.fullmatch(r"-\d+(\.\d+)?(E[+-]\d+)?", inner) else _inert(inner)
        if form == "$date":
            # Relaxed JSON gives milliseconds for a date before 1970.
            with suppress(OverflowError, KeyError, TypeError, ValueError):
                date = _EPOCH + timedelta(milliseconds=int(inner["$numberLong"]))
                return date.isoformat(timespec="milliseconds").removesuffix(".000") + "Z"
    return orjson.dumps(value).decode()


def _inert(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text
