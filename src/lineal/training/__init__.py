"""From labelled images to a fitted model and its held-out results."""
