"""Time every contender on every case, in turns, and check that their answers agree."""

import argparse
import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks import answers, chart
from benchmarks.cases import PRODUCTS, Case, all_cases
from benchmarks.contenders import CONTENDERS, OUTPUT_DATABASE, Server
from benchmarks.harness import native_server, row, seconds

_RATIOS = [
    ("mapReduce", "mrjs"),
    ("mapReduce", "dialect"),
    ("Node.js", "mrjs"),
    ("pipeline", "mrjs"),
]


def main() -> None:
    options = _parse_options()
    names = [name for name in CONTENDERS if name not in options.without]
    ratios = [pair for pair in _RATIOS if set(pair) <= set(names)]
    results: dict[str, dict[str, float]] = {}
    with native_server() as server:
        PRODUCTS.load(server.client)
        row("Job", *names, *(f"{peer} ÷ {ours}" for peer, ours in ratios))
        row("---", *["--:"] * (len(names) + len(ratios)))
        for case in all_cases(options.scale):
            if case.name in options.case:
                times = results[case.name] = _measure(case, names, server, options.runs)
                quotients = (f"{times[peer] / times[ours]:.1f}" for peer, ours in ratios)
                row(case.name, *(f"{time:.2f}" for time in times.values()), *quotients)
    means = (geometric_mean(t[peer] / t[ours] for t in results.values()) for peer, ours in ratios)
    row("Geometric mean", *[""] * len(names), *(f"**{mean:.1f}**" for mean in means))
    if options.chart:
        options.chart.write_text(chart.draw(results), encoding="utf-8")


def _parse_options() -> argparse.Namespace:
    names = [case.name for case in all_cases(1)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the inputs' usual size")
    parser.add_argument("--runs", type=int, default=3, help="runs of each contender (%(default)s)")
    parser.add_argument("--case", nargs="+", choices=names, default=names, help="only these cases")
    parser.add_argument("--without", nargs="+", choices=list(CONTENDERS)[1:], default=[])
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the times, as SVG")
    options = parser.parse_args()
    if options.runs < 1 or options.scale < 0.001:
        parser.error("--runs must be at least 1, and --scale at least 0.001")
    return options


def _measure(case: Case, names: list[str], server: Server, runs: int) -> dict[str, float]:
    case.data.load(server.client)
    outputs = {name: f"{case.name}_{name.replace('.', '')}" for name in names}
    times: dict[str, list[float]] = {name: [] for name in names}
    # Taking turns spreads any drift in the machine's speed over all contenders.
    for _ in range(runs):
        for name in names:
            times[name].append(seconds(partial(CONTENDERS[name], case, server, outputs[name])))
            print(f"{case.name}: {name} took {times[name][-1]:.2f} s", file=sys.stderr)
    first, *others = (name for name in names if name != "scan")
    expected = answers.read(server.client[OUTPUT_DATABASE][outputs[first]])
    if not expected:
        sys.exit(f"{case.name}: {first} wrote no records.")
    for other in others:
        found = answers.read(server.client[OUTPUT_DATABASE][outputs[other]])
        if difference := answers.difference(expected, found):
            sys.exit(f"{case.name}: {first} and {other} disagree: {difference}")
    return {name: median(each) for name, each in times.items()}


if __name__ == "__main__":
    main()
