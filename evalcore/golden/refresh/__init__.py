"""Keeping the set up with production: pulling logs, and proposing cases for what is new."""
