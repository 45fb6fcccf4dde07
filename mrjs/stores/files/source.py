"""An input made of files: one, those that match a pattern, or whatever comes down a pipe."""

import os
import shutil
import stat
import sys
import tempfile
from contextlib import nullcontext, suppress

from mrjs.errors import StoreError, UsageError
from mrjs.job.selection import Selection
from mrjs.stores.base import Parallelism, Source, Split
from mrjs.stores.files.file import LocalFile
from mrjs.stores.files.paths import check_ending, find_files, status_of
from mrjs.stores.files.splitting import split_files

_STDIN = "-"


class FileSource(Source):
    selects = False

    def __init__(self, text: str) -> None:
        self.name = _name_of(text)
        self._copies: dict[str, str] = {}
        if text == _STDIN:
            if sys.stdin is None or sys.stdin.isatty():
                raise UsageError("The input is -, but nothing is piped in. Pipe or name a file.")
            self._paths = [_STDIN]
            return
        self._paths = find_files(text)
        for path in self._paths:
            if os.path.isfile(path):
                check_ending(
                    path, "If it holds one of those, rename it, or pipe JSON to --input -."
                )
            if not os.access(path, os.R_OK):
                raise UsageError(f"Cannot read {path}. Check its permissions, or where it links.")

    def includes(self, file: os.stat_result) -> bool:
        """Whether this regular file is read, under whatever name."""
        statuses = (status_of(sys.stdin if path == _STDIN else path) for path in self._paths)
        return stat.S_ISREG(file.st_mode) and any(
            status and os.path.samestat(status, file) for status in statuses
        )

    def split(self, selection: Selection, parallelism: Parallelism) -> list[Split]:
        try:
            files = [LocalFile.at(self._seekable(path), _name_of(path)) for path in self._paths]
            return split_files(files, parallelism)
        except OSError as error:
            raise StoreError(f"Cannot read {self.name}: {error}.") from error

    def close(self) -> None:
        while self._copies:
            with suppress(OSError):
                os.unlink(self._copies.popitem()[1])

    def _seekable(self, path: str) -> str:
        """A path at which other processes find the same bytes, as often as they need."""
        if path != _STDIN and os.path.isfile(real := os.path.realpath(path)):
            return real
        if path not in self._copies:
            descriptor, self._copies[path] = tempfile.mkstemp(prefix="mrjs-input-")
            with (
                open(descriptor, "wb") as copy,
                nullcontext(sys.stdin.buffer) if path == _STDIN else open(path, "rb") as pipe,
            ):
                shutil.copyfileobj(pipe, copy)
        return self._copies[path]


def _name_of(path: str) -> str:
    return "stdin" if path == _STDIN else path
