"""The ways to do a case's work. Each reads a collection and replaces another."""

import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bson import Code
from pymongo import MongoClient

from benchmarks.cases import Case
from scripts import ROOT
from scripts.news import Document

OUTPUT_DATABASE = "reports"


@dataclass(frozen=True)
class Contender:
    name: str
    # Takes the case, the server's URI and the name of a collection in OUTPUT_DATABASE.
    run: Callable[[Case, str, str], None]
    # Gives an output record the shape {key, ...fields}, in which answers are compared.
    normalise: Callable[[Document], Document]


def _run_mrjs(case: Case, uri: str, output: str) -> None:
    command = [
        *(str(Path(sys.executable).with_name("mrjs")), "run", f"jobs/{case.job}.js"),
        *("--input", case.data.namespace, "--output", f"{OUTPUT_DATABASE}.{output}"),
        *("--mode", "replace", "--uri", uri),
    ]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if finished.returncode:
        sys.exit(f"mrjs failed on {case.name}:\n{finished.stderr}")


def _run_map_reduce(case: Case, uri: str, output: str) -> None:
    # Sent from this process, so the server is charged for no client's start-up, as mrjs is.
    source = (ROOT / "benchmarks/map_reduce" / f"{case.job}.js").read_text(encoding="utf-8")
    client: MongoClient[Document]
    with MongoClient(uri) as client:
        client[case.data.database].command(
            "mapReduce",
            case.data.collection,
            map=_function("map", source),
            reduce=_function("reduce", source),
            out={"replace": output, "db": OUTPUT_DATABASE},
        )


def _function(name: str, source: str) -> Code:
    # The formatter leaves a top-level function's closing brace alone at the start of a line.
    match = re.search(rf"^function {name}\(.*?^}}", source, re.MULTILINE | re.DOTALL)
    if not match:
        raise ValueError(f"The script has no top-level function {name}")
    return Code(match.group())


def _without_id(record: Document) -> Document:
    return {name: value for name, value in record.items() if name != "_id"}


def _from_id_and_value(record: Document) -> Document:
    value = record["value"]
    return {"key": record["_id"], **(value if isinstance(value, dict) else {"value": value})}


# The others are measured against the first.
CONTENDERS = [
    Contender("mrjs", _run_mrjs, _without_id),
    Contender("mapReduce", _run_map_reduce, _from_id_and_value),
]
