"""The cases of the golden set: their revisions, lifecycle, criteria, families and splits."""
