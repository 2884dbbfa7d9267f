"""Production logs: their formats, import and search."""
