"""Turns a JOB and the options of a run into a valid `Job`."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from mrjs.errors import UsageError, did_you_mean, redact
from mrjs.job.options import read_options
from mrjs.job.spec import Job, MapReduceStep, Script

MAX_SCRIPT_MB = 10


def load_job(
    job: str | os.PathLike[str],
    options: Mapping[str, Any],
    as_command: Callable[[Script, Job], Job | None] = lambda *_: None,
) -> Job:
    """`as_command` completes the job if its file holds a command, which takes an engine."""
    if not isinstance(job, str | os.PathLike):
        raise UsageError(f"The job must be the path of a .js file, not {type(job).__name__}.")
    path = Path(job)
    if path.suffix.lower() not in (".js", ".json"):
        # As it was typed: a path has lost the "//" by which a connection string is known.
        typed = redact(os.fspath(job))
        raise UsageError(
            f"The job must be a .js file or a .json command, and {typed} is not."
            + _similar_script(path)
        )
    script = read_script(path)
    loaded = new_job(path.stem, options)
    return checked(as_command(script, loaded) or replace(loaded, steps=[MapReduceStep([script])]))


def new_job(title: str, options: Mapping[str, Any]) -> Job:
    """`options` are the keyword arguments of `mrjs.run`. One that is None was not given."""
    job = Job(title=title, steps=[], **read_options(options))
    _check_timezone(job.timezone)
    return job


def read_script(path: Path) -> Script:
    limit = MAX_SCRIPT_MB * 2**20
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except FileNotFoundError:
        raise UsageError(f"The script {path} does not exist.{_similar_script(path)}") from None
    except OSError as error:
        raise UsageError(f"The script {path} cannot be read: {error.strerror}.") from None
    if len(content) > limit:
        raise UsageError(
            f"The script {path} is larger than {MAX_SCRIPT_MB} MB. "
            "Move its data to a file, and look that up with --cache."
        )
    try:
        return Script(content.decode("utf-8-sig"), str(path))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line} is not UTF-8 text. Save the script as UTF-8.") from None


def _similar_script(path: Path) -> str:
    try:
        names = [name for name in os.listdir(path.parent) if name.endswith((".js", ".json"))]
    except OSError:
        return ""
    return did_you_mean(path.name, names)


def checked(job: Job) -> Job:
    """The job, once its settings are known to fit together."""
    if not job.input:
        raise UsageError(
            "The job has no input. Name one with --input: db.collection, a file, or - for stdin."
        )
    if job.errors and not job.max_errors:
        raise UsageError("--errors needs --max-errors N, the most records that may be set aside.")
    # A debug run drops its output, so that the flag can be added to any command.
    if job.mode and job.output in (None, "-") and not job.debug:
        raise UsageError(f"--mode {job.mode} needs --output with a collection or a file.")
    return job


def _check_timezone(name: str) -> None:
    if name == "UTC":
        return
    import zoneinfo

    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        advice = did_you_mean(name, zoneinfo.available_timezones())
        raise UsageError(
            f"--timezone {name} is not an IANA time zone, such as Europe/Paris.{advice}"
        ) from None
