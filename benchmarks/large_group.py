"""Reduce one group of 2 GB as a stream, and report the most memory that any process took."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import time_and_memory

SCRIPT = Path(__file__).with_name("large_group.js")
#: The script emits a megabyte for each.
RECORDS = 2048


def main() -> None:
    with TemporaryDirectory() as folder:
        source = Path(folder, "input.jsonl")
        source.write_text("{}\n" * RECORDS)
        command = [sys.executable, "-m", "mrjs", "run", SCRIPT, "--input", source, "--splits", "2"]
        print(time_and_memory(*command, *sys.argv[1:]), "in the largest process")


if __name__ == "__main__":
    main()
