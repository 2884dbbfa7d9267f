"""The quarterly audit of the golden set itself."""
