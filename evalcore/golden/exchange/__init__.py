"""Exporting, importing and versioning a golden set."""
