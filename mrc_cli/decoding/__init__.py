"""Decoding of window scores into scored spans."""
