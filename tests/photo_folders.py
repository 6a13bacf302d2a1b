"""Small labelled pictures: noise around one colour for each class."""

import numpy as np
from PIL import Image

COLOURS = {"blue": (60, 60, 190), "green": (60, 190, 60), "red": (190, 60, 60)}


def pictures(per_class=10, seed=0, colours=COLOURS, noise=40, side=6):
    """(n, side, side, 3) uint8 images, class by class, and their labels."""
    centres = np.repeat(list(colours.values()), per_class, axis=0)[:, None, None, :]
    images = centres + np.random.default_rng(seed).normal(0, noise, (len(centres), side, side, 3))
    return images.clip(0, 255).astype(np.uint8), np.repeat(list(colours), per_class)


def write_folder(root, per_class=10, seed=0, **options):
    """The same as class folders of PNG files."""
    for index, (image, label) in enumerate(zip(*pictures(per_class, seed, **options), strict=True)):
        (root / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(root / label / f"{index:03}.png")
    return root
