"""Noting what went wrong, and the failure modes that come of it."""
