"""A transform is its parameters and a draw."""
