"""Auditing an LLM judge against people's labels."""
