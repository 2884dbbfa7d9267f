"""Moving data in and out of a suite: exports, case imports, versions and tracing platforms."""
