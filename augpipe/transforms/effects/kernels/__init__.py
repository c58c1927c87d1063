"""The array functions of the effects."""
