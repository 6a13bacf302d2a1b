"""Find labelled images and decode them."""

from lineal.data.dataset import Dataset, Split, labelled
from lineal.data.listing import find_images
from lineal.data.sources import open_data

__all__ = ["Dataset", "Split", "find_images", "labelled", "open_data"]
