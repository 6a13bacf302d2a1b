"""Find labelled images and decode them."""

from lineal.data.dataset import Dataset, Split, labelled
from lineal.data.listing import find_images
from lineal.data.objects import as_dataset
from lineal.data.rows import as_features
from lineal.data.sources import open_data

__all__ = ["Dataset", "Split", "as_dataset", "as_features", "find_images", "labelled", "open_data"]
