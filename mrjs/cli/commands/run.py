"""`mrjs run`."""

import argparse
import sys
from contextlib import closing
from typing import Any

from mrjs.cli.flags import add_job_flags

HELP = "Run a job, and print or store its results."
EXAMPLES = """\
  mrjs run jobs/geo_sentiment.js --input fixtures/news.jsonl
  mrjs run jobs/geo_sentiment.js --input news.docs --output reports.geo
  mrjs run jobs/word_count.js --input news.docs --query '{tags: "trade"}'"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s JOB --input SRC [flags] [-- MRJOB_ARG ...]"
    parser.add_argument("job", metavar="JOB", help="a .js script that defines map")
    add_job_flags(parser)


def execute(arguments: dict[str, Any]) -> None:
    from mrjs import api
    from mrjs.cli.reporting import Reporter, print_closing

    options: dict[str, Any] = arguments | {"output": _destination(arguments)}
    job = options.pop("job")
    quiet = bool(options["quiet"])
    with closing(Reporter(quiet=quiet)) as reporter:
        summary = api.run(job, observer=reporter, **options)
    if options["output"] is None:
        from mrjs.cli.table import print_records

        print_records(summary.records)
    if not quiet:
        print_closing(summary)


def _destination(arguments: dict[str, Any]) -> str | None:
    """Where the results go. None is a table on the terminal."""
    output: str | None = arguments["output"]
    if output == "-" or (output is not None and not arguments["debug"]):
        return output
    return None if sys.stdout.isatty() and not arguments["json_format"] else "-"
