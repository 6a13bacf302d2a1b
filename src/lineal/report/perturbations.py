"""Changes to a picture that leave its label true.

Each takes an RGB Pillow image and a random generator, and returns a new image of the same size.
Strengths are fractions of the image, so they mean the same at every resolution.
"""

from collections.abc import Callable
from itertools import cycle

import numpy as np
from PIL import Image, ImageDraw

Perturbation = Callable[[Image.Image, np.random.Generator], Image.Image]


def lighting(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Exposure halved or raised by 60%, with a colour cast."""
    gains = rng.choice([0.5, 1.6]) * rng.uniform(0.85, 1.15, size=(3, 1))
    return image.point(np.minimum(gains * np.arange(256), 255).round().astype(int).ravel().tolist())


def occlusion(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """A grey rectangle hides a quarter of the picture."""
    width, height = (round(side / 2) for side in image.size)
    left, top = int(rng.integers(image.width - width + 1)), int(rng.integers(image.height - height + 1))
    hidden = image.copy()
    hidden.paste((128, 128, 128), (left, top, left + width, top + height))
    return hidden


def viewpoint(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """The camera turns by 10 to 20 degrees, tilts and moves closer."""
    angle = np.radians(rng.uniform(10, 20)) * rng.choice([-1, 1])
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    corners = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) + rng.uniform(-0.15, 0.15, size=(4, 2))
    quad = (corners * image.size) @ rotation
    quad /= np.abs(quad / image.size).max()  # The largest such view that stays inside the picture.
    quad = (quad + image.size) / 2
    return image.transform(image.size, Image.Transform.QUAD, quad.ravel().tolist(), Image.Resampling.BILINEAR)


def deformation(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """An elastic warp moves parts of the picture by up to 8% of its size."""
    cells = min(5, *image.size)
    grid = np.stack(np.meshgrid(*(np.linspace(0, side, cells + 1) for side in image.size)), axis=-1).round()
    moved = grid.copy()
    moved[1:-1, 1:-1] += rng.uniform(-0.08, 0.08, size=(cells - 1, cells - 1, 2)) * image.size
    mesh = [
        (
            (*map(int, grid[i, j]), *map(int, grid[i + 1, j + 1])),
            (*moved[i, j], *moved[i + 1, j], *moved[i + 1, j + 1], *moved[i, j + 1]),
        )
        for i, j in np.ndindex(cells, cells)
    ]
    return image.transform(image.size, Image.Transform.MESH, mesh, Image.Resampling.BILINEAR)


def clutter(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """The picture shrinks to 70% and lies on a background of random shapes."""
    scene = Image.new("RGB", image.size, (128, 128, 128))
    draw = ImageDraw.Draw(scene)
    centres, radii = rng.uniform(0, 1, (120, 2)), rng.uniform(0.02, 0.12, (120, 2))
    boxes = np.hstack([centres - radii, centres + radii]) * (*image.size, *image.size)
    colors = rng.integers(30, 226, (120, 3))
    for shape, box, color in zip(cycle([draw.ellipse, draw.rectangle]), boxes.tolist(), colors.tolist()):
        shape(box, fill=tuple(color))
    small = image.resize((round(image.width * 0.7), round(image.height * 0.7)))
    scene.paste(small, ((image.width - small.width) // 2, (image.height - small.height) // 2))
    return scene


PERTURBATIONS: dict[str, Perturbation] = {
    "lighting": lighting,
    "occlusion": occlusion,
    "viewpoint": viewpoint,
    "deformation": deformation,
    "clutter": clutter,
}
