"""The kinds of field that a sample can hold, each with its declaration and its track."""
