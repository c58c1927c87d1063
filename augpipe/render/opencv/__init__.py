"""Running steps with OpenCV and NumPy: the only place that knows OpenCV's quirks."""
