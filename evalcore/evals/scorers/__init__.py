"""Scorers and the judge."""
