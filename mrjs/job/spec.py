"""The settings of a job. Flags and the arguments of `mrjs.run` have these names."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

MAX_COUNT = 2**63 - 1
MAX_TASKS = 1_000_000

Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
Tasks = Annotated[int, Meta(ge=1, le=MAX_TASKS)]
#: A mapping, or text in Extended JSON or as typed in mongosh.
Document = str | dict[str, Any]

Engine = Literal["v8", "dukpy"]
Runner = Literal["local", "inline", "hadoop", "spark"]
Mode = Literal["replace", "merge", "reduce"]
Dialect = Literal["mrjs", "mongodb"]
JsonFormat = Literal["relaxed", "canonical"]


class Script(Struct, frozen=True):
    """JavaScript, and where its first line stands for the purpose of messages."""

    source: str
    file: str
    line: int = 1


class MapReduceStep(Struct, frozen=True):
    scripts: list[Script]
    #: None leaves it to the job, and then to the parameters of `map`.
    dialect: Dialect | None = None
    #: Stands before `map`, `reduce` and the others in the names of the functions.
    prefix: str = ""


Step = MapReduceStep


class Job(Struct, kw_only=True, forbid_unknown_fields=True):
    title: str
    steps: list[Step]

    uri: str | None = None
    input: list[str] = []
    query: Document | None = None
    fields: Document | None = None
    sort: Document | None = None
    limit: Count | None = None
    cache: dict[str, str] = {}
    variables: dict[str, Any] = {}
    timezone: str = "UTC"
    dialect: Dialect | None = None
    combine: bool = False

    output: str | None = None
    mode: Mode | None = None
    json_format: JsonFormat = "relaxed"
    max_errors: Count = 0
    errors: str | None = None

    runner: Runner = "local"
    runner_args: list[str] = []
    bundle: str | None = None
    engine: Engine = "v8"
    workers: Tasks | None = None
    splits: Tasks | None = None
    reducers: Tasks | None = None
    timeout: Annotated[float, Meta(gt=0, le=1_000_000)] = 600
    memory: Annotated[int, Meta(ge=16, le=2**20)] = 1024

    debug: bool = False
    summary: str | None = None
    quiet: bool = False
