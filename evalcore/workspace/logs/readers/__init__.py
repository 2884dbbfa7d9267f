"""Turning the rows or traces of a file into logs."""
