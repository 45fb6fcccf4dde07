"""Progress bars on a terminal, one for each phase of a run."""

import time

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

REFRESH_SECONDS = 0.1


class Bars:
    def __init__(self) -> None:
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[records]:,} records", justify="right"),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            # Tasks are forked while the bars show. They must inherit the real streams, and no
            # lock that a drawing thread holds.
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._phases: dict[str, TaskID] = {}
        self._drawn_at = 0.0

    def update(self, phase: str, fraction: float | None, records: int) -> None:
        if phase not in self._phases:
            self._begin(phase)
        total = None if fraction is None else 1
        self._progress.update(self._phases[phase], total=total, completed=fraction, records=records)
        if time.monotonic() - self._drawn_at >= REFRESH_SECONDS:
            self._progress.refresh()
            self._drawn_at = time.monotonic()

    def print_above(self, text: str) -> None:
        self._progress.console.out(text, highlight=False)

    def close(self) -> None:
        if self._phases:
            self._progress.stop()

    def _begin(self, phase: str) -> None:
        for earlier in self._phases.values():
            self._progress.update(earlier, total=1, completed=1)
        self._phases[phase] = self._progress.add_task(phase, total=None, records=0)
        self._progress.start()
