"""What each field of a sample holds: one file a kind, with its declaration and its behavior."""
