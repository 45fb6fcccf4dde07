"""Turns a job into a plan. Whatever can be found wrong without reading a record is found here."""

import os
from base64 import b64decode
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from mrjs.errors import ScriptError, UsageError
from mrjs.job.modifiers import Request, apply_modifiers
from mrjs.job.selection import Selection
from mrjs.job.spec import Job
from mrjs.js.engine import Sandbox
from mrjs.steps import caches, map_reduce
from mrjs.steps.layout import Layout
from mrjs.steps.plan import Plan
from mrjs.steps.stage import ERRORS, MAIN, Setting, Stage
from mrjs.stores.base import Parallelism, Sink, Source
from mrjs.stores.locate import open_sink, open_sources

_CLUSTER_WORKERS = 16


def workers(job: Job) -> int:
    if job.runner == "inline":
        return 1
    if job.runner != "local":
        return job.workers or _CLUSTER_WORKERS
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return job.workers or len(usable) or os.cpu_count() or 1


def make_plan(job: Job, folder: Path, stack: ExitStack) -> Plan:
    """`stack` gets what must be closed when the run is over."""

    def opened(texts: list[str]) -> list[Source]:
        return [stack.enter_context(closing(source)) for source in open_sources(texts, job.uri)]

    sandbox = Sandbox(job.engine, job.timeout, job.memory, job.timezone)
    bare = Setting(sandbox)
    request = apply_modifiers(
        job, *(_document(job, name, bare) for name in ("query", "fields", "sort"))
    )
    sources = opened(job.input)
    cache_sources = {name: opened([text]) for name, text in request.caches.items()}
    inputs = [*sources, *(source for found in cache_sources.values() for source in found)]
    sinks = _open_sinks(job, request, inputs)
    prepared = {
        name: caches.prepare(found, bare, folder / f"mrjs-cache-{number}")
        for number, (name, found) in enumerate(cache_sources.items())
    }
    settings = {
        "debug": job.debug,
        "max_errors": job.max_errors,
        "job": {"title": job.title, "runner": job.runner, "engine": job.engine},
        "caches": [{"name": name, "whole": cache.whole} for name, cache in prepared.items()],
    }
    constants = {"query": request.query, "variables": job.variables}
    with caches.services(prepared, folder) as services, _before_any_work():
        layout = _lay_out(job, request, sources, Setting(sandbox, settings, constants, services))
    parallelism = Parallelism(workers(job), request.splits, request.docs_per_split)
    readings = layout.read(sources, request.selection, parallelism)
    selections = [reading.selection for reading in readings]
    _check([*selections, *(stage.selection for leg in layout.legs for stage in leg.stages)], bare)
    return Plan(sandbox, settings, constants, readings, layout.legs, sinks, prepared, folder)


def _open_sinks(job: Job, request: Request, inputs: list[Source]) -> dict[str, Sink]:
    sink = partial(open_sink, uri=job.uri, json_format=job.json_format, sources=inputs)
    if job.debug:
        return {MAIN: sink(job.output if job.output == "-" else None, mode=None)}
    sinks = {MAIN: sink(job.output, mode=job.mode, indexes=request.indexes)}
    if job.errors:
        sinks[ERRORS] = sink(job.errors, mode=job.mode and "replace")
        if sinks[ERRORS].name == sinks[MAIN].name:
            raise UsageError(f"--errors and --output both name {sinks[MAIN].name}.")
    return sinks


def _lay_out(job: Job, request: Request, sources: list[Source], setting: Setting) -> Layout:
    layout = Layout(request.reducers)
    for step in job.steps:
        map_reduce.lay_out(step, job, sources, setting, layout)
    if request.top:
        layout.keep_top(request.top)
    return layout


@contextmanager
def _before_any_work(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except ScriptError as error:
        raise UsageError(f"{prefix}{error}") from None


def _document(job: Job, name: str, setting: Setting) -> dict[str, Any]:
    given = getattr(job, name)
    if not given:
        return {}
    from mrjs.stores.codec import decode, encode

    if not isinstance(given, str):
        # At the top level, `_id` would be moved to the front.
        return dict(decode(encode({name: given}))[name])
    with _before_any_work(f"--{name} cannot be read. "), Stage("copy").open(setting) as session:
        return decode(b64decode(session.call("evaluate", given)))


def _check(selections: list[Selection], setting: Setting) -> None:
    checked: list[Selection] = []
    for selection in selections:
        if (
            selection.filter or selection.projection or selection.sort
        ) and selection not in checked:
            checked.append(selection)
            with _before_any_work(), Stage("copy", selection=selection).open(setting) as session:
                session.call("checkSelection")
