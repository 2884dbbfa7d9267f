"""Showing and editing a golden case."""
