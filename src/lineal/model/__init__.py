"""The fitted model, its file and its export."""
