"""Time zone rules for runtime/time/zone.js, so that no engine has to ask the machine."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from importlib.resources import files
from typing import Any
from zoneinfo import ZoneInfo

_DAY = 86400
#: The seconds that one answer covers.
_SPAN = 366 * _DAY
#: The calendar repeats after 400 years, and so do the rules beyond the last known change.
_CYCLE = 146097 * _DAY
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def describe(zone: str, millis: float) -> dict[str, Any]:
    """The periods of one offset in the span that holds `millis`. An unknown zone has none.

    Spans are numbered from the epoch. The first period starts where the span does.
    """
    periods: list[dict[str, Any]] = []
    answer = {"span": _SPAN * 1000, "periods": periods}
    rules = _rules(zone)
    if rules is None:
        return answer
    start = int(millis // (_SPAN * 1000)) * _SPAN
    state = _state(rules, start)
    periods.append({"start": start * 1000, **state})
    # zoneinfo does not list its changes, so each is found within its day by halving.
    for day in range(start, start + _SPAN, _DAY):
        before, after = day, day + _DAY
        if _state(rules, after) == state:
            continue
        while after - before > 1:
            middle = (before + after) // 2
            if _state(rules, middle) == state:
                before = middle
            else:
                after = middle
        state = _state(rules, after)
        periods.append({"start": after * 1000, **state})
    return answer


@lru_cache
def _rules(zone: str) -> ZoneInfo | None:
    # The package has the same rules on every machine, whatever the system has.
    package = files("tzdata")
    if zone not in (package / "zones").read_text(encoding="ascii").split():
        return None
    with (package / "zoneinfo" / zone).open("rb") as file:
        return ZoneInfo.from_file(file)


def _state(rules: ZoneInfo, seconds: int) -> dict[str, Any]:
    # datetime ends at the years 1 and 9999, and JavaScript's dates do not.
    seconds = max(seconds, -_CYCLE) if seconds < _CYCLE else _CYCLE + seconds % _CYCLE
    local = (_EPOCH + timedelta(seconds=seconds)).astimezone(rules)
    return {
        "offset": (local.utcoffset() or timedelta()) // _MILLISECOND,
        "saving": (local.dst() or timedelta()) // _MILLISECOND,
        "name": local.tzname(),
    }
