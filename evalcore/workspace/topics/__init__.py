"""Clustering logs into topics and themes, and naming them."""
