"""Transforms that change colors, and move no pixel."""
