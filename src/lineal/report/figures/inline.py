"""A figure that a notebook shows by itself."""

import io

from matplotlib.figure import Figure


class InlineFigure(Figure):
    """Jupyter draws a plain `Figure` only once pyplot has been used; this one needs no set-up."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()
