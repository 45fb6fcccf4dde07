"""Development tools, run from the checkout as `python -m scripts.NAME`."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "fixtures"
LOCAL = ROOT / ".local"


class SetupError(Exception):
    """A program could not be installed or started. The message says what to do."""


def start_or_stop(description: str, start: Callable[[], None], stop: Callable[[], None]) -> None:
    """The command line of a script that controls a server."""
    actions = {"start": start, "stop": stop}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("action", choices=actions)
    try:
        actions[parser.parse_args().action]()
    except SetupError as error:
        sys.exit(str(error))
