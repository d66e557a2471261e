"""Layers that the readers share."""
