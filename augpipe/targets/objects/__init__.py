"""Targets that have a row for each object or point."""
