"""The strength of a set: which wrong answers its checks would pass."""
