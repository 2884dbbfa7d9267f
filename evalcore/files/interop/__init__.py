"""Readers of other tools' test cases."""
