"""Choosing a run, and showing its results."""
