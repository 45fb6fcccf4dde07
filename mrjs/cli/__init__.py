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
    _fill_closed_streams()
    code = INTERRUPTED
    # Once the run has unwound, a further interrupt only cuts the closing short.
    with suppress(KeyboardInterrupt):
        code = _run(sys.argv[1:])
        if mongo := sys.modules.get("mrjs.stores.mongo.connection"):
            mongo.close_clients()
    # An orderly exit would wait up to half a second for PyMongo's threads to wake.
    os._exit(code)


def _fill_closed_streams() -> None:
    """The next file or socket to be opened would otherwise take a closed stream's place."""
    # The wrong way round for stdin and stdout, so that using them fails, and loses no data.
    ways = {"stdin": (os.O_WRONLY, "r"), "stdout": (os.O_RDONLY, "w"), "stderr": (os.O_WRONLY, "w")}
    for name, (access, mode) in ways.items():
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode, encoding="utf-8"))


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
    except OSError as error:
        with suppress(OSError):
            say(f"mrjs: {error.filename or 'Cannot write the output'}: {error.strerror or error}.")
        return Error.exit_code
    return 0
