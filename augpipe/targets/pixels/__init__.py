"""Targets that are made of pixels."""
