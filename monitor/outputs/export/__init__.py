"""Counted pairs as Parquet files."""
