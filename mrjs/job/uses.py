"""What a job reads and writes, by the names that it gives."""

from collections.abc import Iterator

from msgspec.structs import astuple

from mrjs.job.spec import Job, MapReduceStep, RowsStep, RulesStep, Script, SubjobStep


def own_files(job: Job) -> Iterator[str]:
    """The files that the job itself is made of."""
    yield from job.files
    for step in job.steps:
        parts = step.scripts if isinstance(step, MapReduceStep) else astuple(step)
        yield from (part.file for part in parts if isinstance(part, Script))


def sources(job: Job) -> list[str]:
    named: list[object] = [*job.input, *job.cache.values(), job.bundle]
    named += [step.rules for step in job.steps if isinstance(step, RulesStep)]
    named += [step.overrides for step in job.steps if isinstance(step, SubjobStep)]
    return [name for name in named if isinstance(name, str)]


def destinations(job: Job) -> list[str]:
    named = [job.output, job.errors]
    for step in job.steps:
        if isinstance(step, RulesStep):
            named.append(step.rejects)
        elif isinstance(step, RowsStep):
            named += [step.stdout, step.stderr]
    return [name for name in named if name]
