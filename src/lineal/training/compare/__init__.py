"""Compare features and numbers of training images, on the same test images."""
