"""The array functions of the color transforms."""
