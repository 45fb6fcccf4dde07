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
    parser.usage = "%(prog)s JOB [flags] [-- MRJOB_ARG ...]"
    parser.add_argument(
        "job",
        metavar="JOB",
        help="a .yaml or .json job file, a .js script, or a mapReduce command in .js or .json",
    )
    add_job_flags(parser)


def execute(arguments: dict[str, Any]) -> None:
    from mrjs import api
    from mrjs.cli.reporting import Reporter, print_closing

    options = dict(arguments)
    path = options.pop("job")
    with closing(Reporter(quiet=bool(options["quiet"]))) as reporter:
        job = api.load(path, options, reporter)
    with closing(Reporter(quiet=job.quiet)) as reporter:
        as_json = options["json_format"] or job.json_format == "canonical"
        prints = job.output is None or (job.debug and job.output != "-")
        as_table = prints and sys.stdout.isatty() and not as_json
        if prints:
            job.output = None if as_table else "-"
        summary = api.execute(job, reporter)
    if as_table:
        from mrjs.cli.table import print_records

        print_records(summary.records)
    if not job.quiet:
        print_closing(summary)
