"""`mrjs jobs`."""

import argparse
from typing import Any

from mrjs.cli import submitted
from mrjs.cli.text import printable, say

HELP = "List the submitted jobs."
EXAMPLES = "  mrjs jobs --json"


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
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print("  ".join(map(str.ljust, row, widths)).rstrip())
