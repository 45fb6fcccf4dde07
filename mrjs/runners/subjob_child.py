"""One child of a subjob step: loaded, held to its parent's folder, planned once and run often."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from mrjs.errors import UsageError
from mrjs.job.files import looks_like_path
from mrjs.job.spec import Job, Script
from mrjs.report import Observer, Summary
from mrjs.runners import results
from mrjs.runners.job import PlanJob
from mrjs.runners.kinds import KINDS
from mrjs.runners.local import LocalRunner
from mrjs.runners.monitor import Monitor
from mrjs.runners.subjob_folder import check_inside
from mrjs.steps import planner
from mrjs.steps.planning import Planning
from mrjs.steps.stage import MAIN
from mrjs.stores.base import Shipped, Sink, Source
from mrjs.stores.files.leftovers import run_folder
from mrjs.stores.files.paths import find_files
from mrjs.stores.start import StartSplit

#: A task may be attempted twice, so a child writes nothing but its parent's records.
_AS_A_CHILD: dict[str, Any] = {
    **dict.fromkeys(("output", "mode", "summary", "bundle")),
    "runner": "inline",
}


@dataclass(kw_only=True)
class ChildPlanning(Planning):
    parent_folder: Path
    #: The job files that are running, from the outermost to this one.
    chain: tuple[Path, ...]

    def open(self, texts: list[str]) -> list[Source]:
        for text in texts:
            if text == "-":
                raise UsageError("A child job cannot read standard input. Name a file.")
            if "://" not in text and looks_like_path(text):
                check_inside(text, self.parent_folder)
                for path in find_files(text):
                    check_inside(path, self.parent_folder)
        return super().open(texts)

    def add_sink(self, sink: Sink, channel: str) -> str:
        if channel != MAIN:
            raise UsageError(
                f"A child job cannot write {sink.name}: its task may run more than once. "
                "Take that output out of the child, or set it to null in `overrides`."
            )
        return super().add_sink(sink, channel)


class Child:
    def __init__(
        self, job: Job, parent_folder: Path, chain: tuple[Path, ...], stack: ExitStack
    ) -> None:
        """`stack` gets what must be closed after the last run."""
        scripts = _scripts([structs.astuple(step) for step in job.steps])
        # The text of an override has a label in place of a file.
        for file in (*job.files, *filter(os.path.lexists, (script.file for script in scripts))):
            check_inside(file, parent_folder)
        self._job = structs.replace(job, **_AS_A_CHILD)
        folder = stack.enter_context(run_folder())
        planning = partial(ChildPlanning, parent_folder=parent_folder, chain=chain)
        self._plan = planner.make_plan(self._job, folder, stack, KINDS, planning)
        self._mrjob = PlanJob.of(self._plan, [])

    def run(self, start: Mapping[str, Any], summary: Summary, heard: Observer) -> Iterator[bytes]:
        """Gives batches of BSON records, and then completes the summary."""
        plan = self._plan
        if not self._job.input:
            plan.readings = [each._replace(split=StartSplit(start)) for each in plan.readings]
        monitor = Monitor(heard, summary)
        runner = LocalRunner(self._mrjob, monitor, workers=None)
        parents = Shipped.folder
        try:
            runner.run()
        finally:
            Shipped.folder = parents
        for _, data in results.collect(runner.output_lines(), plan, self._job, summary, monitor):
            yield data


def _scripts(value: object) -> Iterator[Script]:
    if isinstance(value, Script):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _scripts(item)
