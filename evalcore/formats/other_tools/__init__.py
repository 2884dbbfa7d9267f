"""Readers and writers of other tools' test cases."""
