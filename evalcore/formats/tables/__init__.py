"""Readers of CSV, JSON, Excel, Parquet and YAML files as rows."""
