"""The array functions of the colour transforms."""
