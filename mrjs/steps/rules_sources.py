"""Reads a list of rules from wherever it is kept, noting where each rule stands."""

import csv
import io
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

from mrjs.errors import StoreError, UsageError
from mrjs.job.selection import Selection
from mrjs.job.spec import RulesStep
from mrjs.steps.planning import Planning
from mrjs.steps.rules_list import Entry, holds_rules, misspelling, spellings
from mrjs.steps.stage import Feed, Setting, Stage, StageRun
from mrjs.stores.base import Parallelism, Source
from mrjs.stores.files.paths import find_files

_QUOTING = 'Put a value that holds a separator or a " in double quotes, and double each " in it.'


def read_entries(step: RulesStep, planning: Planning) -> Iterator[Entry]:
    if not isinstance(step.rules, str):
        for rule in step.rules:
            problem = misspelling(rule.fields, step.columns)
            yield Entry(rule.fields, f"{rule.file}:{rule.line}", problem)
        return
    ending = Path(step.rules).suffix.lower()
    # Opening the source keeps an output from replacing it, but a .txt file is no source.
    sources = [] if ending == ".txt" else planning.open([step.rules])
    if ending in (".csv", ".tsv", ".txt") and "://" not in step.rules:
        for path in find_files(step.rules):
            yield from _text_entries(path, step.columns)
        return
    try:
        yield from _record_entries(sources[0], planning.setting)
    except StoreError as error:
        raise UsageError(str(error)) from None


def _record_entries(source: Source, setting: Setting) -> Iterator[Entry]:
    from mrjs.stores.codec import decode

    for split in source.split(Selection(), Parallelism(splits=1)):
        with closing(split.read()) as batches:
            feed = Feed(batches, split.format, split.locate)
            read = list(StageRun(Stage("located"), setting, feed).batches())
        located = (each for batch in read if batch for each in decode(batch.data)["records"])
        for number, (offset, fields) in enumerate(located, 1):
            which = f"_id {fields['_id']}" if "_id" in fields else f"record {number}"
            place = None if offset is None else split.locate(offset)
            yield Entry(fields, place or f"{source.name}, {which}")


def _text_entries(path: str, columns: Mapping[str, str]) -> Iterator[Entry]:
    """Unlike rows of data, these are read as typed: the code 1.10 is not the number 1.1."""
    try:
        lines = io.StringIO(Path(path).read_text(encoding="utf-8-sig")).readlines()
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    names = spellings("rule", columns)
    header = next((line for line in lines if line.strip(",; \t\n")), "")
    for separator in ",;\t|":
        if any(holds_rules(name.strip().strip('"'), columns) for name in header.split(separator)):
            yield from _table_entries(path, lines, separator)
            return
    if header and Path(path).suffix.lower() != ".txt":
        raise UsageError(
            f"{path}:{lines.index(header) + 1}: the header has no column {' or '.join(names)}. "
            "Start the file with the line rule,code,msg, or name its columns in the step's columns."
        )
    for number, line in enumerate(lines, 1):
        if not line.lstrip().startswith(("#", "//")):
            yield Entry({names[0]: line}, f"{path}:{number}")


def _table_entries(path: str, lines: list[str], separator: str) -> Iterator[Entry]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    while reader.line_num < len(lines):
        place = f"{path}:{reader.line_num + 1}"
        try:
            values = [value.strip() for value in next(reader)]
        except csv.Error as error:
            yield Entry({}, place, f"The line cannot be split into columns: {error}. {_QUOTING}")
            continue
        if not header:
            header = values if any(values) else []
            if len(set(filter(None, header))) < sum(map(bool, header)):
                raise UsageError(f"{place}: the header names a column twice. Rename one of them.")
        elif any(values[len(header) :]):
            counts = f"The line has {len(values)} values, and the header has {len(header)}."
            yield Entry({}, place, f"{counts} {_QUOTING}")
        else:
            yield Entry(dict(zip(header, values, strict=False)), place)
