"""The queues in which people review cases and failures."""
