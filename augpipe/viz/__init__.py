"""Previews and reports for notebooks."""
