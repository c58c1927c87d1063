"""The basic types: transforms, targets, parameters, steps, specs and errors."""
