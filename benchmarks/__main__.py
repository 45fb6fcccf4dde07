"""Time every contender on every case, in turns, and check that their answers agree."""

import argparse
import compileall
import os
import platform
import statistics
import sys
import time

from pymongo import MongoClient

from benchmarks import answers
from benchmarks.cases import Case, all_cases
from benchmarks.contenders import CONTENDERS, OUTPUT_DATABASE, Contender
from scripts import LOCAL, ROOT, SetupError, mongo, mongo_install
from scripts.news import Document


def main() -> None:
    options = _parse_options()
    if mongo_install.find().emulated:
        sys.exit("An emulated mongod would flatter every ratio. Set MRJS_MONGOD to a native one.")
    # Installing compiles the package. A checkout may not have been.
    compileall.compile_dir(ROOT / "mrjs", quiet=1)
    cases = [case for case in all_cases(options.documents) if case.name in options.case]
    client: MongoClient[Document]
    with (
        mongo.standalone(directory=LOCAL / "benchmark") as server,
        MongoClient(server.uri) as client,
    ):
        client.drop_database(OUTPUT_DATABASE)
        rows = [row for case in cases for row in _measure(case, client, server.uri, options.runs)]
        version = client.server_info()["version"]
    print(f"MongoDB {version}, Python {platform.python_version()},", end=" ")
    print(f"{os.cpu_count()} cores ({platform.machine()}), medians of {options.runs}\n")
    print(f"| Case | Documents | Contender | Seconds | Range | Times {CONTENDERS[0].name} |")
    print("|---|--:|---|--:|--:|--:|", *rows, sep="\n")


def _parse_options() -> argparse.Namespace:
    names = [case.name for case in all_cases(1)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--documents", type=int, default=1_000_000, help="size of the large input (%(default)s)"
    )
    parser.add_argument("--runs", type=int, default=3, help="runs of each contender (%(default)s)")
    parser.add_argument("--case", nargs="+", choices=names, default=names, help="only these cases")
    options = parser.parse_args()
    if min(options.documents, options.runs) < 1:
        parser.error("--documents and --runs must be at least 1")
    return options


def _measure(case: Case, client: MongoClient[Document], uri: str, runs: int) -> list[str]:
    """One table row for each contender."""
    # This check reads every document, so whoever runs first finds the server's cache warm too.
    if not case.data.is_loaded(client):
        print(f"Loading {case.data.count:,} documents into {case.data.namespace}", file=sys.stderr)
        case.data.load(client)
    seconds: dict[Contender, list[float]] = {contender: [] for contender in CONTENDERS}
    # Taking turns spreads any drift in the machine's speed over all contenders.
    for _ in range(runs):
        for contender, times in seconds.items():
            started = time.perf_counter()
            contender.run(case, uri, _output(case, contender))
            times.append(time.perf_counter() - started)
            print(f"{case.name}: {contender.name} took {times[-1]:.2f} s", file=sys.stderr)
    _check_answers(case, client)
    baseline = statistics.median(seconds[CONTENDERS[0]])
    return [
        f"| {case.name} | {case.data.count:,} | {contender.name} | {statistics.median(times):.2f} "
        f"| {min(times):.2f} to {max(times):.2f} | {statistics.median(times) / baseline:.2f} |"
        for contender, times in seconds.items()
    ]


def _check_answers(case: Case, client: MongoClient[Document]) -> None:
    def answer(contender: Contender) -> list[Document]:
        # Whichever of the two fields holds the key, the server puts it in the same order.
        records = client[OUTPUT_DATABASE][_output(case, contender)].find(sort=["key", "_id"])
        return [contender.normalise(record) for record in records]

    first, *others = CONTENDERS
    expected = answer(first)
    if not expected:
        sys.exit(f"{case.name}: {first.name} wrote no records.")
    for other in others:
        if found := answers.difference(expected, answer(other)):
            sys.exit(f"{case.name}: {first.name} and {other.name} disagree: {found}")


def _output(case: Case, contender: Contender) -> str:
    return f"{case.name}_{contender.name}"


if __name__ == "__main__":
    try:
        main()
    except SetupError as error:
        sys.exit(str(error))
