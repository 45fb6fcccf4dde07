"""A plan as an mrjob job. Every runner runs these same steps.

The first leg is the first step's mapper, and each later leg is a reducer. A mapper's input is the
number of its split. mrjob's line-by-line protocols are too slow, so lines move in blocks.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from mrjs.errors import UsageError, redact
from mrjs.runners.library import BytesProtocol, MRJob, MRStep
from mrjs.steps.plan import Plan
from mrjs.steps.task import Reporter, Task

_BLOCK = 1 << 20


class PlanJob(MRJob):  # type: ignore[misc]
    INPUT_PROTOCOL = INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = BytesProtocol
    SORT_VALUES = True

    reporter: Reporter
    partition = 0

    @classmethod
    def of(cls, plan: Plan, arguments: list[str]) -> "PlanJob":
        try:
            job = cls(["--plan", str(plan.save()), *arguments])
        except ValueError as error:
            raise UsageError(f"mrjob cannot use the words after --: {redact(str(error))}") from None
        job.plan = plan
        return job

    def configure_args(self) -> None:
        super().configure_args()
        self.add_file_arg("--plan")

    @cached_property
    def plan(self) -> Plan:
        return Plan.load(Path(self.options.plan))

    def steps(self) -> list[Any]:
        # mrjob reads these only to learn that a step has a mapper or a reducer.
        reducers = [{"reducer": self.run_reducer} for _ in self.plan.legs[1:]] or [{}]
        first = MRStep(mapper=self.run_mapper, **reducers[0])
        return [first, *(MRStep(**reducer) for reducer in reducers[1:])]

    def run_mapper(self, step_num: int = 0) -> None:
        for line in self.stdin:
            self._write(Task(self.plan, 0, int(line.split()[-1]), self.reporter).map())

    def run_reducer(self, step_num: int = 0) -> None:
        task = Task(self.plan, step_num + 1, self.partition, self.reporter)
        self._write(task.reduce(self._blocks()))

    def _blocks(self) -> Iterator[bytes]:
        while block := self.stdin.read(_BLOCK):
            yield block if block.endswith(b"\n") else block + self.stdin.readline()

    def _write(self, blocks: Iterable[bytes]) -> None:
        for block in blocks:
            self.stdout.write(block)
