"""Reviewing, editing and linting cases."""
