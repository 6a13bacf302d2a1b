"""The choice of `reg` on held-out rows, and the calibration of probabilities."""
