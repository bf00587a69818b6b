"""Counted pairs as Parquet files."""


class ExportError(Exception):
    """The pairs cannot be written."""
