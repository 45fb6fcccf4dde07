"""Runs a generator one item ahead of its reader."""

import threading
from collections.abc import Generator
from contextlib import closing
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")

_PARTING_SECONDS = 1


def prefetch(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """The same items. All of the generator runs on one thread of its own."""
    go_on: SimpleQueue[bool] = SimpleQueue()
    results: SimpleQueue[T | BaseException] = SimpleQueue()

    def fetch() -> None:
        try:
            with closing(items):
                while True:
                    results.put(next(items))
                    if not go_on.get():
                        return
        except BaseException as error:
            results.put(error)

    # Not an executor: a slow query must not hold up a task that has failed or been interrupted.
    thread = threading.Thread(target=fetch, name="mrjs-prefetch", daemon=True)
    thread.start()
    try:
        while not isinstance(result := results.get(), StopIteration):
            if isinstance(result, BaseException):
                raise result
            go_on.put(True)
            yield result
    finally:
        go_on.put(False)
        thread.join(_PARTING_SECONDS)
