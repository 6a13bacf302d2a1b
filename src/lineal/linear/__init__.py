"""Linear classifiers on rows of numbers. Nothing in here knows about images."""
