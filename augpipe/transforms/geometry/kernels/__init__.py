"""The array functions of the geometric transforms."""
