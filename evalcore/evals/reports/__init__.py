"""A run's report, for a terminal, a pull request and a CI server."""
