"""Checks on what an answer states, against its passages or its reference."""
