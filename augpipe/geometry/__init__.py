"""Polygons, clipping, rasterizing, and inverting a displacement field."""
