"""A page for teaching: drag points in a plane and watch gradient descent move a linear classifier."""

import math
import os
import random

from lineal.report.html import PALETTE, write_page


def write_explorer(path: str | os.PathLike[str]) -> None:
    """Write the explorer as one HTML file that works offline."""
    examples = {
        "Three clusters": _points(4, radii=(1.1, 1.1, 1.1), turn=0, spread=0.3),
        "Overlapping": _points(8, radii=(0.7, 0.7, 0.7), turn=0, spread=0.5),
        "Rings (no line can win)": _points(8, radii=(0.3, 1.0, 1.7), turn=math.tau / 8, spread=0.05),
    }
    write_page("explorer.html", path, examples=examples, colors=PALETTE[:3])


def _points(count: int, radii: tuple[float, ...], turn: float, spread: float) -> list[dict[str, object]]:
    """`count` points a class, each `turn` radians further round the origin than the one before."""
    rng = random.Random(4)
    points = []
    for label, radius in enumerate(radii):
        for i in range(count):
            angle = math.tau * (0.25 + label / len(radii)) + i * turn
            x = [rng.gauss(radius * along(angle), spread) for along in (math.cos, math.sin)]
            points.append({"x": [round(min(max(value, -1.9), 1.9), 2) for value in x], "y": label})
    return points
