"""Which records a job reads."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Selection:
    """The parts of a `find`. Values are PyMongo's, with `DatetimeMS` for dates."""

    filter: dict[str, Any] = field(default_factory=dict)
    projection: dict[str, Any] = field(default_factory=dict)
    sort: dict[str, Any] = field(default_factory=dict)
    limit: int = 0
    #: The top-level fields that the job can see, if not all. A store may leave out the others,
    #: apart from `_id`.
    needed: frozenset[str] | None = None
