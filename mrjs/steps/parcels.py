"""Lines addressed to the driver: a task's counts, and whatever its sinks' writers send.

They travel with the task's output and through any later shuffle, so the runner's own rules
deliver them once, however often the task is attempted. They sort before every other line.
"""

from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable, Iterator

from mrjs.stores.base import Buffer

MARK = b"!"
#: The channel of a task's counts. No sink has this name.
REPORT = "!"


def pack(channel: str, leg: int, task: int, number: int, data: Buffer) -> bytes:
    head = f"{channel.encode().hex()}\t{leg:04x}{task:08x}{number:012x}\t"
    return MARK + head.encode() + b2a_base64(data)


def unpack(lines: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
    for line in lines:
        channel, _, data = line.split(b"\t", 2)
        yield bytes.fromhex(channel[1:].decode()).decode(), a2b_base64(data)


def origin(line: bytes) -> bytes:
    """Sorts parcels by leg, by task, and in the order in which the task sent them."""
    return line[:1000].split(b"\t")[1]


def separate(block: bytes) -> tuple[bytes, bytes]:
    """A block's parcels, and its other lines."""
    if MARK not in block:
        return b"", block
    lines = block.splitlines(keepends=True)
    return (
        b"".join(line for line in lines if line.startswith(MARK)),
        b"".join(line for line in lines if not line.startswith(MARK)),
    )
