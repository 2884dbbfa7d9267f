"""Checks that are suggested for a case. None is part of it until a person accepts it."""
