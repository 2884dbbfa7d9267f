"""Reading CSV, JSON, Excel, Parquet and YAML files as rows."""
