"""Fitting of no-answer thresholds and confidence weights."""
