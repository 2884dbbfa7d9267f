"""The commands, in one module for each group or for a few related commands."""
