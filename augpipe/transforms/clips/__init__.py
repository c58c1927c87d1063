"""Transforms for the frames of a video and the slices of a volume."""
