"""`mrjs types`."""

import argparse
from typing import Any

HELP = "Print the type declarations of a script's globals, for an editor."
EXAMPLES = "  mrjs types > mrjs.d.ts"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s"


def execute(arguments: dict[str, Any]) -> None:
    from importlib.resources import files

    print((files("mrjs") / "templates" / "mrjs.d.ts").read_text(encoding="utf-8"), end="")
