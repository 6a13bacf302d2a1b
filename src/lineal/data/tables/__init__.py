"""Tables: their text, what their columns mean, and the images or features that they list."""
