"""Proposing cases, variations and checks for people to review."""
