"""Evaluation of prediction files: joins, score rows and significance tests."""
