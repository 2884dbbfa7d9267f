"""Production logs: their shapes, import and search."""
