"""`--since`: narrows the input to what lies between the job's mark and the highest value now."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from bson import DatetimeMS, Decimal128, ObjectId, Timestamp, json_util

from mrjs.errors import UsageError
from mrjs.job.codec import decode_all
from mrjs.job.selection import Selection
from mrjs.steps.plan import Reading
from mrjs.steps.planning import Planning
from mrjs.steps.reading import records
from mrjs.steps.stage import MAIN
from mrjs.stores.base import Parallelism, Source, Split
from mrjs.stores.locate import names_collection
from mrjs.stores.mongo.address import parse_address
from mrjs.stores.mongo.marks import Mark
from mrjs.stores.mongo.sink import CollectionSink

#: Files come and go under new names, so they share one mark. No collection has this name.
_FILES = "files"
_KINDS: list[tuple[Any, str]] = [
    (int | float | Decimal128, "number"),
    (str, "string"),
    (DatetimeMS, "date"),
    (ObjectId, "ObjectId"),
    (Timestamp, "timestamp"),
]

Filter = dict[str, Any]


def read_since(
    field: str, planning: Planning, selection: Selection, parallelism: Parallelism
) -> list[Reading]:
    """As `Layout.read`. The output is given the new mark."""
    _check(field, planning, selection)
    mark = _load_mark(field, planning)
    names = list(dict.fromkeys(map(_mark_name, planning.sources)))
    if not planning.job.debug:
        _check_mode(mark, planning)
        if mark.is_new and planning.job.mode in ("append", "reduce"):
            mark.begin(names, _lower_bound(field, selection.filter))
    bounds: dict[str, Filter] = {}
    for name in names:
        survey = _Survey(field, mark.values.get(name), selection.filter, planning)
        for source in planning.sources:
            if _mark_name(source) == name:
                survey.add(source)
        bounds[name] = survey.bounds()
        if survey.highest is not None:
            mark.values[name] = survey.highest
    narrowed = [_Narrowed(source, bounds[_mark_name(source)]) for source in planning.sources]
    readings = planning.layout.read([*narrowed], selection, parallelism)
    unfiltered = {id(split) for each in narrowed if not each.selects for split in each.splits}
    return [
        Reading(split, _within(left, bounds[_FILES]) if id(split) in unfiltered else left)
        for split, left in readings
    ]


def _check(field: str, planning: Planning, selection: Selection) -> None:
    job = planning.job
    if not all(part and part[0] != "$" and "\0" not in part for part in field.split(".")):
        raise UsageError(f"--since takes the name of a field, such as _id or a.b, not {field!r}.")
    if selection.limit and not job.debug:
        raise UsageError("--since cannot go with a limit: what it leaves out would never be read.")
    if not job.input:
        raise UsageError("--since needs --input with a collection or a file.")
    names = [source.name for source in planning.sources if source.selects]
    for source in planning.sources:
        if source.may_lag:
            raise UsageError(
                f"--since must read {source.name} from the primary, as a secondary may lack "
                "documents below the mark. Take readPreference out of the URI."
            )
        if names.count(source.name) > 1:
            raise UsageError(
                f"--since keeps a mark for each collection's name, and two inputs are called "
                f"{source.name}. Read them in two jobs, with different titles."
            )


def _load_mark(field: str, planning: Planning) -> Mark:
    job = planning.job
    output = job.unwritten or job.output
    if not (output and names_collection(output)):
        raise UsageError("--since needs a collection as the output: its mark moves with it.")
    mark = Mark(parse_address(output, job.uri), job.title, field)
    mark.load(adds=job.mode != "replace", moves=not job.debug, notify=planning.notify)
    if isinstance(sink := planning.sinks[MAIN], CollectionSink):
        sink.carry(mark)
    return mark


def _check_mode(mark: Mark, planning: Planning) -> None:
    mode = planning.job.mode
    advice = "To keep earlier results, use --mode reduce for totals, or append or merge."
    if mode is None and not mark.is_new and mark.output_holds_records():
        # The output's own refusal would offer replace, which loses all that was counted.
        raise UsageError(f"{mark.output} holds earlier runs' results, and needs a --mode. {advice}")
    if mode is None and mark.is_new:
        planning.notify(f"The next run with --since will need a --mode. {advice}")
    if mode == "replace" and mark.is_new:
        planning.notify(f"Each run will replace {mark.output} with only what is new. {advice}")


def _lower_bound(field: str, query: Filter) -> Any:
    """Where the query says that the field starts, or None."""
    condition = query.get(field)
    if isinstance(condition, dict) and _kind(condition.get("$gt")):
        return condition["$gt"]
    return None


def _mark_name(source: Source) -> str:
    return source.name if source.selects else _FILES


def _within(selection: Selection, condition: Filter) -> Selection:
    both = {"$and": [selection.filter, condition]} if selection.filter else condition
    return replace(selection, filter=both)


class _Narrowed(Source):
    def __init__(self, source: Source, condition: Filter) -> None:
        self.name, self.selects = source.name, source.selects
        self.splits: list[Split] = []
        self._source = source
        self._condition = condition

    def split(self, selection: Selection, parallelism: Parallelism) -> list[Split]:
        self.splits = self._source.split(_within(selection, self._condition), parallelism)
        return self.splits


class _Survey:
    """Finds the highest value above a mark, and refuses values that a range would miss."""

    def __init__(self, field: str, mark: Any, query: Filter, planning: Planning) -> None:
        #: None if nothing is new.
        self.highest: Any = None
        self._field = field
        self._path = field.split(".")
        self._mark = mark
        self._selection = Selection(query, {self._path[0]: 1})
        self._planning = planning
        self._example = mark

    def add(self, source: Source) -> None:
        lacking = self._ask(source) if source.selects else self._scan(source)
        if lacking and self._example is None:
            raise UsageError(f"No record of {source.name} has {self._field}, which --since names.")
        if lacking:
            self._planning.notify(
                f"Some records of {source.name} have no {self._field}. --since does not read them."
            )

    def bounds(self) -> Filter:
        if self.highest is None:
            return {self._field: {"$in": []}}
        above = {} if self._mark is None else {"$gt": self._mark}
        return {self._field: {**above, "$lte": self.highest}}

    def _ask(self, source: Source) -> bool:
        """Each question takes one step in an index on the field. Gives whether any lack it."""

        def first(condition: Filter, order: int = 0) -> list[Any]:
            sort = {self._field: order} if order else {}
            selection = replace(_within(self._selection, condition), sort=sort, limit=1)
            return list(self._values(source, selection))

        # Types sort apart, so the two ends show whether there are several.
        present = {self._field: {"$ne": None}}
        first(present, 1)
        top = first(present, -1)
        if self._mark is not None:
            top = first({self._field: {"$gt": self._mark}}, -1)
        if top:
            self.highest = top[0]
            # An array could fall in the ranges of two runs.
            paths = (".".join(self._path[: end + 1]) for end in range(len(self._path)))
            if self._field != "_id":
                first({**self.bounds(), "$or": [{path: {"$type": "array"}} for path in paths]})
        return bool(first({self._field: None}))

    def _scan(self, source: Source) -> bool:
        lacking = False
        for value in self._values(source, self._selection):
            best = self._mark if self.highest is None else self.highest
            if value is None:
                lacking = True
            elif best is None or _comparable(value) > _comparable(best):
                self.highest = value
        return lacking

    def _values(self, source: Source, selection: Selection) -> Iterator[Any]:
        with closing(records([source], self._planning.setting, selection)) as batches:
            for batch in batches:
                yield from (self._value(each, source) for each in decode_all(batch))

    def _value(self, value: Any, source: Source) -> Any:
        for part in self._path:
            if not isinstance(value, list):
                value = value.get(part) if isinstance(value, dict) else None
        if value is None:
            return None
        if self._example is None:
            self._example = value
        if (kind := _kind(value)) is None:
            problem = "only numbers, strings, dates, ObjectIds or timestamps"
        elif kind != _kind(self._example):
            problem = f"values of one type, and has met {json_util.dumps(self._example)[:100]} too"
        else:
            return value
        raise UsageError(
            f"{source.name} has {json_util.dumps(value)[:100]} in {self._field}. --since takes "
            f"{problem}. Mend such records, or leave them out with --query."
        )


def _kind(value: Any) -> str | None:
    is_nan = _comparable(value) != _comparable(value)
    if isinstance(value, bool) or is_nan:
        return None
    return next((name for types, name in _KINDS if isinstance(value, types)), None)


def _comparable(value: Any) -> Any:
    return value.to_decimal() if isinstance(value, Decimal128) else value
