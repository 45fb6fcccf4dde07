"""`mrjs new`."""

import argparse
import os
import shlex
from typing import Any

HELP = "Write a job to start from: a template, or a copy of another job."
EXAMPLES = """\
  mrjs new totals
  mrjs new nightly.yaml
  mrjs new geo2 --from geo"""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="NAME.js is written, or a job file if NAME ends in .yaml")
    add("--from", metavar="T", help="copy this submitted job, script or job file")
    add("--uri", help="the server of submitted jobs (default: $MONGODB_URI, or else localhost)")


def execute(arguments: dict[str, Any]) -> None:
    from mrjs.cli import drafts
    from mrjs.cli.text import printable

    name, source = arguments["name"], arguments["from"]
    if source is None:
        draft = drafts.from_template(name)
    else:
        draft = drafts.from_job(name, source, arguments["uri"])
    written = ", ".join(map(str, drafts.write(draft)))
    words = [os.path.join(".", path) if str(path)[0] == "-" else str(path) for path in draft.run]
    command = "mrjs run " + " --input ".join(map(shlex.quote, words))
    print(printable(f"Wrote {written}. {draft.advice}\n  {command}", keep="\n"))
