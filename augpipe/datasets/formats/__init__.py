"""One file for each format of dataset, and its parts."""
