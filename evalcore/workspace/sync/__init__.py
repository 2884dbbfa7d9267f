"""Moving the set and its logs in and out: exports, imports, versions and platforms."""
