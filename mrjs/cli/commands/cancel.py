"""`mrjs cancel`."""

import argparse
from typing import Any

from mrjs.cli import submitted
from mrjs.cli.text import say

HELP = "Stop a submitted job's run, and leave its output as it was."
EXAMPLES = "  mrjs cancel geo"


def configure(parser: argparse.ArgumentParser) -> None:
    submitted.add_title(parser)


def execute(arguments: dict[str, Any]) -> None:
    from mrjs.registry.runs import Runs

    catalog, job = submitted.find(arguments)
    states = Runs(catalog).cancel(job)
    if not states:
        say(f"{job.title} is not running.")
    for state in states:
        ending = "is cancelled" if state == "cancelled" else f"{state} before it could be stopped"
        say(f"The run of {job.title} {ending}.")
