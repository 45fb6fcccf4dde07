"""Time three jobs on ten and a hundred times the input, with the memory that they take."""

import argparse

from benchmarks import orders
from benchmarks.cases import Dataset
from benchmarks.contenders import MRJS, OUTPUT_DATABASE
from benchmarks.harness import native_server, row, time_and_memory

_SIZES = [
    Dataset("shop", "orders300000", 300_000, orders.orders),
    Dataset("shop", "orders", 3_000_000, orders.orders),
    Dataset("shop", "orders30000000", 30_000_000, orders.orders),
]


def _measure(name: str, data: Dataset, uri: str) -> str:
    job = [MRJS, "run", f"benchmarks/jobs/{name}.js", "--uri", uri, "--input", data.namespace]
    return time_and_memory(*job, "--output", f"{OUTPUT_DATABASE}.{name}{data.count}", "--quiet")


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__).parse_args()
    with native_server() as server:
        for data in _SIZES:
            data.load(server.client)
        row("Job", *(f"{data.count:,} orders" for data in _SIZES))
        row("---", *["--:"] * len(_SIZES))
        for name in ("hot_key", "customers", "median"):
            row(name, *(_measure(name, data, server.uri) for data in _SIZES))


if __name__ == "__main__":
    main()
