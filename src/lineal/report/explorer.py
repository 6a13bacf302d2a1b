"""A page for teaching: drag points in a plane and watch gradient descent move a linear classifier."""

import math
import os
import random

from lineal.report.html import PALETTE, write_page

_SPACING = 0.22  # A point is drawn 0.2 wide, so none hides another.


def write_explorer(path: str | os.PathLike[str]) -> None:
    """Write the explorer as one HTML file that works offline."""
    examples = {
        "Three clusters": _points(4, radii=(1.1, 1.1, 1.1), turn=0, spread=0.3),
        "Overlapping": _points(8, radii=(0.6, 0.6, 0.6), turn=0, spread=0.55),
        "Rings (no line can win)": _points(8, radii=(0.4, 1.0, 1.6), turn=math.tau / 8, spread=0.05),
    }
    write_page("explorer.html", path, examples=examples, colors=PALETTE[:3])


def _points(count: int, radii: tuple[float, ...], turn: float, spread: float) -> list[dict[str, object]]:
    """`count` points a class, each `turn` radians further round the origin than the one before."""
    rng = random.Random(4)
    places: list[list[float]] = []
    while len(places) < count * len(radii):
        label, i = divmod(len(places), count)
        angle = math.tau * (0.25 + label / len(radii)) + i * turn
        x = [round(rng.gauss(radii[label] * along(angle), spread), 2) for along in (math.cos, math.sin)]
        if max(map(abs, x)) < 1.8 and all(math.dist(x, other) >= _SPACING for other in places):
            places.append(x)
    return [{"x": x, "y": i // count} for i, x in enumerate(places)]
