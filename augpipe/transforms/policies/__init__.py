"""Published policies, and the operations that they choose from."""
