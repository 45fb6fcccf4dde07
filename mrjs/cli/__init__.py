"""The command line. Every failure ends here, as a message and an exit code."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from mrjs.cli.parser import parse
from mrjs.cli.text import say
from mrjs.errors import Error

INTERRUPTED = 128 + signal.SIGINT
PIPE_CLOSED = 128 + signal.SIGPIPE


def main() -> NoReturn:
    # Start-up makes many objects and next to no garbage.
    gc.set_threshold(100_000)
    code = INTERRUPTED
    # Once the run has unwound, a further interrupt only cuts the closing short.
    with suppress(KeyboardInterrupt):
        code = _run(sys.argv[1:])
        if mongo := sys.modules.get("mrjs.stores.mongo.connection"):
            mongo.close_clients()
    # An orderly exit would wait up to half a second for PyMongo's threads to wake.
    os._exit(code)


def _run(words: Sequence[str]) -> int:
    # Unwinding, as on Ctrl-C, is what stops the tasks and removes their staged output.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        command, arguments = parse(words)
        command.execute(arguments)
        sys.stdout.flush()
    except Error as error:
        say(f"mrjs: {error}")
        return error.exit_code
    except KeyboardInterrupt:
        say("mrjs: interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    return 0
