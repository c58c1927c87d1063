"""The built-in transforms. Each has its parameters, and a `draw` that returns the steps to run."""
