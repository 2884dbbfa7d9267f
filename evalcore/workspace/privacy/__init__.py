"""Personal data: redacting logs, scanning cases, and erasure."""
