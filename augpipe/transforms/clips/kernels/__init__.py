"""The array functions of the transforms of volumes."""
