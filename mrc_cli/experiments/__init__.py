"""Experiments: grids of readers, settings and seeds. See docs/experiments.md."""
