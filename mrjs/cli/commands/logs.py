"""`mrjs logs`."""

import argparse
from typing import Any

from mrjs.cli import submitted
from mrjs.cli.text import message, say

HELP = "Print the log lines of a submitted job's latest run."
EXAMPLES = "  mrjs logs geo --follow"


def configure(parser: argparse.ArgumentParser) -> None:
    submitted.add_title(parser)
    submitted.add_json(parser)
    parser.add_argument("--follow", action="store_true", help="go on until the run ends")


def execute(arguments: dict[str, Any]) -> None:
    from mrjs.registry.runs import Runs
    from mrjs.report import LogEntry

    catalog, job = submitted.find(arguments)
    runs = Runs(catalog)
    run = runs.current(job.id)
    line = None
    for line in runs.logs(run["_id"], follow=arguments["follow"]) if run else ():
        if arguments["json"]:
            submitted.print_json(line)
        else:
            entry = LogEntry(line["level"], line["logger"], line["message"])
            print(message(f"{submitted.moment(line['at'])} {entry}"), flush=True)
    if line is None and not arguments["json"]:
        say(f"The latest run of {job.title} has logged nothing.")
