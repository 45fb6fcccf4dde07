"""What the commands for submitted jobs share."""

import argparse
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mrjs.registry.catalog import Catalog
    from mrjs.registry.record import Submitted


def add_server(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--uri", help="the server (default: $MONGODB_URI, or else localhost)")


def add_title(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="TITLE", help="a submitted job's title or id")
    add_server(parser)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for a program to read")


def open_catalog(arguments: dict[str, Any]) -> "Catalog":
    from mrjs.job.options import read_options
    from mrjs.registry.catalog import Catalog

    return Catalog(read_options({"uri": arguments["uri"]}).get("uri"))


def find(arguments: dict[str, Any]) -> "tuple[Catalog, Submitted]":
    catalog = open_catalog(arguments)
    return catalog, catalog.find(arguments["job"])


def print_json(value: object) -> None:
    import orjson

    print(orjson.dumps(value, option=orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z).decode(), flush=True)


def moment(at: datetime | None) -> str:
    return at.replace(tzinfo=UTC).strftime("%Y-%m-%d %H:%M:%SZ") if at else ""
