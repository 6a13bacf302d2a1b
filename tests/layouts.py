"""Data sets in the shapes in which people publish them, and what lineal makes of one."""

import io
import warnings
from collections import Counter
from pathlib import Path

from PIL import Image

from lineal.data import open_data

_buffer = io.BytesIO()
Image.new("RGB", (4, 4), "teal").save(_buffer, "PNG")
PNG = _buffer.getvalue()


def build(root, *entries):
    """Names become images, with `#` standing for 1, 2 and 3. A dict gives the lines of text files."""
    for entry in entries:
        names = entry if isinstance(entry, dict) else {entry.replace("#", n) for n in "123"}
        for name in names:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            content = "\n".join(entry[name]).encode() if isinstance(entry, dict) else PNG
            (root / name).write_bytes(content)
    return root


def rows(*patterns):
    """Lines of a table, with `#` standing for 1, 2 and 3."""
    return [line for pattern in patterns for line in dict.fromkeys(pattern.replace("#", n) for n in "123")]


def opened(path, **options):
    """The data set, and the text of its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        dataset = open_data(path, **options)
    return dataset, "\n".join(str(warning.message) for warning in caught)


def outline(dataset):
    """As in "train cat:3 dog:3 | unlabelled 2"."""
    parts = []
    for name, part in dataset.parts.items():
        if part.label_names is None:
            counts = Counter(map(str, part.labels.tolist()))
        else:
            counts = Counter("+".join(map(str, part.label_names[row == 1])) for row in part.labels)
        classes = " ".join(f"{label}:{count}" for label, count in sorted(counts.items()))
        parts.append(f"{name} {len(part) if name == 'unlabelled' else classes}")
    return " | ".join(parts)


def groups_of(split):
    """The names of the files in each group."""
    names = [Path(name).name for name in split.names]
    return sorted(
        sorted(n for n, g in zip(names, split.groups, strict=True) if g == group)
        for group in set(split.groups)
    )
