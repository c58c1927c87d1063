"""Transforms that recolour each pixel by itself."""
