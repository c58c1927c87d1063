"""The engine: targets, specs, steps, the executor, the `Transform` base and JSON."""
