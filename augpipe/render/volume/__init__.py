"""Running steps on the frames of a clip or the slices of a volume."""
