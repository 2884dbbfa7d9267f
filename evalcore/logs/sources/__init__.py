"""The APIs of tracing platforms: pulling logs from them, and keeping data sets on them."""
