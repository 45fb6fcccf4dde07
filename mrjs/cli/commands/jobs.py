"""`mrjs jobs`."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from mrjs.cli import submitted
from mrjs.cli.text import columns, printable, say

HELP = "List the submitted jobs."
EXAMPLES = "  mrjs jobs --json"
_GAP = "  "


def configure(parser: argparse.ArgumentParser) -> None:
    submitted.add_server(parser)
    submitted.add_json(parser)


def execute(arguments: dict[str, Any]) -> None:
    from mrjs.registry.managing import status

    catalog = submitted.open_catalog(arguments)
    jobs = [status(catalog, *each) for each in catalog.titles().items()]
    if arguments["json"]:
        submitted.print_json(jobs)
    elif not jobs:
        say("No job has been submitted. See mrjs submit --help.")
    else:
        rows = [("TITLE", "STATE", "STARTED", "ID")]
        for job in jobs:
            started = submitted.moment(job["started"])
            rows.append((printable(job["title"]), job["state"], started, job["id"]))
        _print_aligned(rows)


def _print_aligned(rows: Sequence[tuple[str, ...]]) -> None:
    """Without the last columns, if the terminal is too narrow for them."""
    from rich.cells import cell_len, set_cell_size

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    while len(widths) > 2 and sum(widths) + len(_GAP) * (len(widths) - 1) > columns(sys.stdout):
        widths.pop()
    for row in rows:
        print(_GAP.join(map(set_cell_size, row, widths)).rstrip())
