"""Passage indexes and document collections."""
