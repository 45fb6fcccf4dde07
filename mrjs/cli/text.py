"""Makes text from data, scripts and servers safe to show."""

import os
import re
import sys
from collections.abc import Iterable
from typing import TextIO

from mrjs.errors import redact

# Controls, line separators, marks that reorder a line, and halves of surrogate pairs.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """The text with escapes for what a terminal would obey, apart from the characters in `keep`."""
    return _UNPRINTABLE.sub(lambda at: at[0] if at[0] in keep else ascii(at[0])[1:-1], text)


def message(text: str) -> str:
    return printable(redact(text).replace("\r\n", "\n"), keep="\n\t")


def columns(stream: TextIO) -> int:
    """The width to keep to. A pipe has none."""
    return (stream.isatty() and os.get_terminal_size(stream.fileno()).columns) or sys.maxsize


def listed(heading: str, items: Iterable[str], stream: TextIO) -> str:
    """Items after a heading, with commas. On a terminal, lines break only between items."""
    lines, width = [heading], columns(stream)
    *others, last = items
    for item in [*(f"{other}," for other in others), last]:
        if len(lines[-1]) + 1 + len(item) > width:
            lines.append(" " * 3)
        lines[-1] += f" {item}"
    return "\n".join(lines)


def say(text: str) -> None:
    print(message(text), file=sys.stderr, flush=True)
