"""Time each path that users take, on a small input and on a large one, as whole commands."""

import argparse
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import orders
from benchmarks.cases import PRODUCTS, Dataset
from benchmarks.contenders import MRJS, OUTPUT_DATABASE, command
from benchmarks.harness import native_server, row, seconds

_SUM = "benchmarks/jobs/hot_key.js"
_KEYS = "benchmarks/jobs/customers.js"
_STEPS = Path("benchmarks/steps")
_FORMATS = ("jsonl", "json", "jsonl.gz", "bson", "csv", "tsv")
_API = "import sys, mrjs; sum(1 for _ in mrjs.run(sys.argv[1], input=sys.argv[2]))"


def _paths(data: Dataset, folder: Path) -> Iterator[tuple[str, list[object]]]:
    """In an order in which each finds what it reads."""
    source, out = data.namespace, f"{OUTPUT_DATABASE}.{data.collection}"

    def run(job: object, *flags: object, source: object = source) -> list[object]:
        return [MRJS, "run", job, "--input", source, *flags]

    for name in ("map.js", "rows.yaml", "rules.yaml", "operator.yaml"):
        step = name.partition(".")[0]
        yield (
            f"{step}, every record to a collection",
            run(_STEPS / name, "--output", out, "--mode", "replace"),
        )
    yield "every record to stdout", run(_STEPS / "map.js")
    yield "every record to Python", [sys.executable, "-c", _API, _STEPS / "map.js", source]
    for ending in _FORMATS:
        yield f"write .{ending}", run(_STEPS / "map.js", "--output", folder / f"a.{ending}")
        yield f"read .{ending} and sum", run(_SUM, source=folder / f"a.{ending}")
    _write_arff(folder / "a.arff", data.count)
    yield "read .arff and sum", run(_SUM, source=folder / "a.arff")
    yield "sum a collection", run(_SUM)
    yield "sum on dukpy", run(_SUM, "--engine", "dukpy")
    yield "sum one group as a stream", run(_STEPS / "stream.js")
    yield "look each up in a cache as large", run(_STEPS / "lookup.js", "--cache", f"all={source}")
    for mode in ("replace", "merge", "reduce", "append"):
        yield (
            f"a fifteenth as many keys, `{mode}`",
            run(_KEYS, "--output", f"{out}_keys", "--mode", mode),
        )


def _write_arff(path: Path, count: int) -> None:
    """mrjs reads this format, but does not write it."""
    kinds = dict.fromkeys(["customer", "sku", "status"], "string")
    kinds |= {"quantity": "integer", "price": "numeric"}
    header = ["@relation orders", *(f"@attribute {n} {kind}" for n, kind in kinds.items()), "@data"]
    rows = (",".join(str(order[name]) for name in kinds) for order in orders.orders(count))
    path.write_text("\n".join([*header, *rows, ""]), encoding="ascii")


def _fixed_costs(small: Dataset) -> None:
    job = [MRJS, "run", _KEYS, "--output", f"{OUTPUT_DATABASE}.x", "--mode", "replace", "--quiet"]
    for name, words in (
        ("mrjs --help", [MRJS, "--help"]),
        ("100 documents", [*job, "--input", small.namespace]),
    ):
        print(f"{name}: {median(seconds(partial(command, *words)) for _ in range(7)):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paths", description=__doc__)
    parser.add_argument("--only", default="", help="only the paths whose names hold this text")
    only = parser.parse_args().only
    sizes = [Dataset("shop", f"orders{n}", n, orders.orders) for n in (100, 300_000)]
    with native_server() as server, TemporaryDirectory() as small, TemporaryDirectory() as large:
        os.environ["MONGODB_URI"] = server.uri
        for data in (PRODUCTS, *sizes):
            data.load(server.client)
        row("Path", *(f"{data.count:,} orders" for data in sizes))
        row("---", "--:", "--:")
        folders = Path(small), Path(large)
        for both in zip(*map(_paths, sizes, folders), strict=True):
            if only in both[0][0]:
                row(both[0][0], *(f"{seconds(partial(command, *words)):.2f}" for _, words in both))
        if not only:
            print()
            _fixed_costs(sizes[0])


if __name__ == "__main__":
    main()
