"""Stored runs and their queries."""
