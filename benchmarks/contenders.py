"""The ways to do a case's work. Each reads a collection and replaces another.

mrjs and Node.js are timed as whole commands. The server's own ways are sent from this process, so
they are charged for no client's start.
"""

import re
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bson import Code, json_util
from pymongo import MongoClient

from benchmarks.cases import PRODUCTS, Case
from benchmarks.pipelines import FASTER_ON_THE_CLASSIC_ENGINE, PIPELINES
from mrjs.stores.mongo.cursor import read_cursor
from scripts import ROOT
from scripts.news import Document

OUTPUT_DATABASE = "reports"
_ENGINE = "internalQueryFrameworkControl"
MRJS = str(Path(sys.executable).with_name("mrjs"))


@dataclass(frozen=True)
class Server:
    uri: str
    client: MongoClient[Document]


def command(*words: object) -> None:
    done = subprocess.run(
        list(map(str, words)),
        cwd=ROOT,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=False,
    )
    if done.returncode:
        sys.exit(f"{words} failed:\n{done.stderr.decode()}")


def _mrjs(script: str, case: Case, server: Server, output: str, *flags: str) -> None:
    command(
        *(MRJS, "run", script, "--uri", server.uri, "--input", case.data.namespace),
        *("--output", f"{OUTPUT_DATABASE}.{output}", "--mode", "replace", *flags),
    )


def _run_mrjs(case: Case, server: Server, output: str) -> None:
    _mrjs(case.script, case, server, output, *case.flags)


def _run_dialect(case: Case, server: Server, output: str) -> None:
    flags = ["--combine"] * case.combines
    for name, value in _scope(case, server).items():
        flags += "--var", f"{name}={json_util.dumps(value, separators=(',', ':'))}"
    _mrjs(_server_script(case), case, server, output, *flags)


def _run_map_reduce(case: Case, server: Server, output: str) -> None:
    source = (ROOT / _server_script(case)).read_text(encoding="utf-8")
    # The formatter leaves a top-level function's closing brace alone at the start of a line.
    functions = re.finditer(r"^function (\w+)\(.*?^}", source, re.MULTILINE | re.DOTALL)
    server.client[case.data.database].command(
        {"mapReduce": case.data.collection}
        | {function[1]: Code(function[0]) for function in functions}
        | {"scope": _scope(case, server), "out": {"replace": output, "db": OUTPUT_DATABASE}}
    )


def _server_script(case: Case) -> str:
    return f"benchmarks/map_reduce/{case.name}.js"


def _scope(case: Case, server: Server) -> Document:
    if case.name != "join":
        return {}
    products = server.client[PRODUCTS.database][PRODUCTS.collection].find()
    return {"categories": {product["_id"]: product["category"] for product in products}}


def _run_node(case: Case, server: Server, output: str) -> None:
    places = case.data.namespace, f"{OUTPUT_DATABASE}.{output}"
    command("node", "benchmarks/node.mjs", case.name, server.uri, *places)


def _run_pipeline(case: Case, server: Server, output: str) -> None:
    stages = [*PIPELINES[case.name], {"$out": {"db": OUTPUT_DATABASE, "coll": output}}]
    engine = partial(server.client.admin.command, "setParameter", 1)
    default = server.client.admin.command({"getParameter": 1, _ENGINE: 1})[_ENGINE]
    if case.name in FASTER_ON_THE_CLASSIC_ENGINE:
        engine(**{_ENGINE: "forceClassicEngine"})
    server.client[case.data.database][case.data.collection].aggregate(stages)
    engine(**{_ENGINE: default})


def _scan(case: Case, server: Server, _: str) -> None:
    deque(read_cursor(server.client[case.data.database], case.data.collection, {}), maxlen=0)


#: Each takes the name of a collection in OUTPUT_DATABASE. The scan writes none.
CONTENDERS: dict[str, Callable[[Case, Server, str], None]] = {
    "mrjs": _run_mrjs,
    "dialect": _run_dialect,
    "mapReduce": _run_map_reduce,
    "Node.js": _run_node,
    "pipeline": _run_pipeline,
    "scan": _scan,
}
