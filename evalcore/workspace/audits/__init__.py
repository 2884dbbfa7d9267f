"""Audits of the LLM judge, and the quarterly audit of the golden set."""
