"""Paraphrases and mutations of approved cases."""
