"""`run()`: validate, plan, execute, publish."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import orjson

from mrjs import summary_file
from mrjs.errors import ScriptError, StoreError
from mrjs.job.load import load_job
from mrjs.job.spec import Job
from mrjs.report import LogEntry, Observer, Summary
from mrjs.runners import dispatch
from mrjs.runners.monitor import Monitor
from mrjs.steps import parcels, planner
from mrjs.steps.plan import Plan
from mrjs.steps.stage import MAIN
from mrjs.stores.files.sinks import RecordsSink


def run(
    job: str | os.PathLike[str], *, observer: Observer | None = None, **options: Any
) -> Summary:
    """Runs a job. The options are the flags of `mrjs run`, with underscores.

    With no `output`, iterate over the summary for the records. A failure raises `mrjs.Error`, and
    leaves the output as it was.
    """
    return execute(load_job(job, options), observer or Observer())


def execute(job: Job, observer: Observer) -> Summary:
    summary = Summary(job.title, job.runner, job.engine)
    monitor = Monitor(observer, summary)
    with _recorded(summary, job), monitor.timed("total"), ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="mrjs-")))
        stack.enter_context(dispatch.hadoop_named(job))
        with monitor.timed("plan"):
            plan = planner.make_plan(job, folder, stack)
            for sink in plan.sinks.values():
                stack.callback(sink.discard)
                sink.prepare()
        lines = dispatch.run(plan, job, monitor, stack)
        with monitor.timed("publish"):
            _collect(lines, plan, summary, monitor)
            if (failed := summary.counts.get("set_aside", 0)) > job.max_errors:
                raise ScriptError(
                    f"The script threw on {failed} records, and --max-errors is {job.max_errors}."
                )
            _publish(plan)
        output = plan.sinks[MAIN]
        if isinstance(output, RecordsSink):
            summary.records = output.records()
        else:
            summary.output = output.name
    return summary


def _collect(lines: Iterable[bytes], plan: Plan, summary: Summary, monitor: Monitor) -> None:
    counts = Counter({"read": 0, "emitted": 0, "groups": 0, "written": 0})
    counters: Counter[str] = Counter()
    tasks = Counter({leg.name: 0 for leg in plan.legs})
    for channel, data in parcels.unpack(lines):
        if channel != parcels.REPORT:
            plan.sinks[channel].receive(data)
            continue
        report = orjson.loads(data)
        counts.update({name: count for name, count in report["counts"].items() if count})
        counters.update(report["counters"])
        tasks[report["phase"]] += 1
        for entry in report["logs"]:
            monitor.log(LogEntry(*entry))
    counts.update(summary.counts)
    summary.counts, summary.tasks = dict(counts), dict(tasks)
    summary.counters = dict(sorted(counters.items()))


def _publish(plan: Plan) -> None:
    for sink in plan.sinks.values():
        sink.seal()
    # The main output may be a pipe that its reader closes, so it goes last.
    for sink in reversed(plan.sinks.values()):
        sink.publish()


@contextmanager
def _recorded(summary: Summary, job: Job) -> Iterator[None]:
    """Notes how the run ends, and writes the summary's file whichever way that is."""
    if job.summary:
        summary_file.check(job.summary, job)
    try:
        with _disk_faults():
            yield
    except KeyboardInterrupt:
        summary.outcome = "interrupted"
        raise
    except Exception as error:
        summary.outcome, summary.error = "failed", str(error)
        raise
    finally:
        if job.summary:
            with _disk_faults():
                summary_file.write(job.summary, summary)


@contextmanager
def _disk_faults() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StoreError(
            f"{error.filename or gettempdir()}: {error.strerror or error}. "
            "Temporary files go where TMPDIR says."
        ) from error
