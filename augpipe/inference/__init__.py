"""Running a model on windows or views of an image, and merging its predictions."""
