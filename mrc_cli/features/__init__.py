"""Convert text to tokens and windows, preserving character offsets."""
