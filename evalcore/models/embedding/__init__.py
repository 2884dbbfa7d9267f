"""Embedding models and vector arithmetic."""
