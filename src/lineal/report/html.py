"""Fill a template and write it as one self-contained page."""

import os
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lineal._support.files import replacing

# Okabe and Ito's colours, which stay apart under colour blindness.
PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]


def write_page(template: str, path: str | os.PathLike[str], **values: Any) -> None:
    """Every value is escaped, so class and file names stay text."""
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template(template).render(values)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
