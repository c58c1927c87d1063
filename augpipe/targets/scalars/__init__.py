"""Targets that describe a whole sample."""
