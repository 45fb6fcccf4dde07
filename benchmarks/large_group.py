"""Reduce one group of 2 GB as a stream, and report the most memory that any process took."""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

SCRIPT = Path(__file__).with_name("large_group.js")
#: The script emits a megabyte for each.
RECORDS = 2048


def main() -> None:
    with TemporaryDirectory() as folder:
        source = Path(folder, "input.jsonl")
        source.write_text("{}\n" * RECORDS)
        started = time.perf_counter()
        command = [sys.executable, "-m", "mrjs", "run", SCRIPT, "--input", source, "--splits", "2"]
        subprocess.run([*map(str, command), *sys.argv[1:]], check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(f"{time.perf_counter() - started:.1f} s, and {megabytes:.0f} MB in the largest process")


if __name__ == "__main__":
    main()
