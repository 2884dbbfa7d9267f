"""Proposing a balanced set of cases from logs."""
