"""Submitted jobs and their runs, kept in the `mrjs` database."""


def source_files(title: str, uri: str | None) -> dict[str, bytes]:
    """A submitted job's files by their relative names, the main one first."""
    # A job that is run from a file does not wait for the driver to load.
    from mrjs.registry.catalog import Catalog

    return Catalog(uri).find(title).source_files()
