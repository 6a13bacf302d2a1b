"""Fill a template and write it as one self-contained page."""

import os
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lineal.atomic import replacing

# Okabe and Ito's colours, which stay apart under colour blindness.
PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]


def printable(name: object) -> str:
    """A name with its control characters spelled out, as they are not allowed in SVG."""
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", lambda found: ascii(found[0])[1:-1], str(name)
    )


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
