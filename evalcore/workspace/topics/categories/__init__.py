"""The team's own categories: their list, what teaches them, and the filing of logs."""
