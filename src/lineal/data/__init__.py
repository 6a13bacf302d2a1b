"""Find labelled images and decode them."""

from lineal.data.dataset import Dataset, Split

__all__ = ["Dataset", "Split"]
