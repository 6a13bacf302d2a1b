"""Ways to minimise an objective: the certified default, and the textbook optimisers."""
