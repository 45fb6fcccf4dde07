"""The command line. Every failure ends here, as a message and an exit code."""

import os
import signal
import sys
from collections.abc import Sequence

from mrjs.cli.parser import parse
from mrjs.cli.text import say
from mrjs.errors import Error

INTERRUPTED = 128 + signal.SIGINT
PIPE_CLOSED = 128 + signal.SIGPIPE


def main(words: Sequence[str] | None = None) -> int:
    # Unwinding, as on Ctrl-C, is what stops the tasks and removes their staged output.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        command, arguments = parse(sys.argv[1:] if words is None else words)
        command.execute(arguments)
    except Error as error:
        say(f"mrjs: {error}")
        return error.exit_code
    except KeyboardInterrupt:
        say("mrjs: interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout on its way out, and would complain of the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    return 0
