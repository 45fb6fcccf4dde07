"""`mrjs status`."""

import argparse
import sys
from typing import Any

from mrjs.cli import submitted
from mrjs.cli.text import listed, message

HELP = "Show how a submitted job's latest run is going, or how it ended."
EXAMPLES = "  mrjs status geo --json"


def configure(parser: argparse.ArgumentParser) -> None:
    submitted.add_title(parser)
    submitted.add_json(parser)


def execute(arguments: dict[str, Any]) -> None:
    from mrjs.cli.reporting import shown_counts
    from mrjs.registry.managing import status

    catalog, job = submitted.find(arguments)
    found = status(catalog, job.id, job.title)
    if arguments["json"]:
        submitted.print_json(found)
        return
    lines = {
        **{name: found[name] for name in ("id", "runner", "host")},
        **{name: submitted.moment(found[name]) for name in ("started", "ended")},
        "progress": found["state"] != "succeeded" and _progress(found["progress"]),
        "counts": shown_counts(found["counts"]),
        "counters": _amounts(found["counters"]),
        **{f"step {name}": _amounts(counts) for name, counts in found["steps"].items()},
        "output": found["output"],
        "warnings": " ".join(found["warnings"]),
        "error": found["error"],
    }
    print(message(f"{job.title}: {found['state']}"))
    for name, text in lines.items():
        if text:
            items = text if isinstance(text, list) else [text]
            print(message(listed(f"  {name}:", items, sys.stdout)))


def _progress(progress: dict[str, Any] | None) -> str:
    if not progress:
        return ""
    part = "" if progress["fraction"] is None else f" {progress['fraction']:.0%}"
    return f"{progress['phase']}{part}, {progress['records']:,} records"


def _amounts(amounts: dict[str, float]) -> list[str]:
    return [f"{name} {amount:,}" for name, amount in amounts.items()]
