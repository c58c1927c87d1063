"""Transforms that recolor each pixel by itself."""
