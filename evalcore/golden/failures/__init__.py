"""Error analysis: noting what went wrong, grouping the notes, and guarding against each group."""
