"""Keeps Ctrl-C out of the few short passages that must not be left halfway."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTS = {signal.SIGINT, signal.SIGTERM}


@contextmanager
def uninterrupted() -> Iterator[None]:
    """An interrupt takes effect at the end. A mask would only pass it to another thread."""
    heard: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: heard.append(number))
        for number in INTERRUPTS
        if threading.current_thread() is threading.main_thread()
        and callable(signal.getsignal(number))
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if heard:
            signal.raise_signal(heard[0])
