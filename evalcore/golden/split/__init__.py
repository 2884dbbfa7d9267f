"""Dividing cases between the dev and held-out splits."""
