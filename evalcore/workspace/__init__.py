"""The Suite API, and everything that needs a database."""
