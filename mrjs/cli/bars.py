"""A progress bar on a terminal, for the phase that is running."""

import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

REFRESH_SECONDS = 0.1


class Bars:
    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._phase = ""
        self._bar: Progress | None = None
        self._drawn_at = 0.0

    def update(self, phase: str, fraction: float | None, records: int) -> None:
        if phase != self._phase or fraction == 1:
            # A bar that outlived the last phase would be drawn over the results.
            self.close()
        if fraction == 1:
            return
        self._phase = phase
        self._bar = bar = self._bar or self._start(phase)
        task = bar.tasks[0]
        # `update` would take None to mean no change, where here it means an unknown size.
        task.total = None if fraction is None else 1
        bar.update(task.id, completed=fraction, records=records)
        if time.monotonic() - self._drawn_at >= REFRESH_SECONDS:
            bar.refresh()
            self._drawn_at = time.monotonic()

    def print_above(self, text: str) -> None:
        self._console.out(text, highlight=False)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def _start(self, phase: str) -> Progress:
        bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[records]:,} records"),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            # Tasks are forked while the bar shows. They must inherit the real streams, and no
            # lock that a drawing thread holds.
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        bar.add_task(phase, total=None, records=0)
        bar.start()
        return bar
