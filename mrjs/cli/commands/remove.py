"""`mrjs remove`."""

import argparse
from typing import Any

from mrjs.cli import submitted
from mrjs.cli.text import say

HELP = "Delete a submitted job, its runs, and an output that it owns."
EXAMPLES = "  mrjs remove geo"


def configure(parser: argparse.ArgumentParser) -> None:
    submitted.add_title(parser)


def execute(arguments: dict[str, Any]) -> None:
    from mrjs.registry.managing import remove

    catalog, job = submitted.find(arguments)
    remove(catalog, job)
    say(f"Removed {job.title}.")
