"""Personal data: redaction in logs, the scan of cases, and erasure."""
