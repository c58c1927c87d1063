"""Running a call: plan once, draw for the batch, and have each field render itself."""
