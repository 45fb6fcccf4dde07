"""`--detach`. The run is a fork of this process, so no command line carries its password."""

import os
import signal
import sys
from collections.abc import Callable
from functools import partial


def detach() -> Callable[[], None]:
    """Returns in the child only. The parent exits when the child calls the result, or fails."""
    waiting, done = os.pipe()
    if child := os.fork():
        os.close(done)
        # Ctrl-C reaches the child as well, which answers for both.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
        code = 0 if os.read(waiting, 1) else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os._exit(code if code >= 0 else 128 - code)
    # Whoever waits for the end of an inherited pipe must not wait for the run.
    os.closerange(3, done)
    os.closerange(done + 1, os.sysconf("SC_OPEN_MAX"))
    return partial(_let_go, done)


def _let_go(done: int) -> None:
    sys.stdout.flush()
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nothing, stream)
    os.close(nothing)
    os.write(done, b".")
    os.close(done)
