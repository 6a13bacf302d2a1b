"""`--protocol dinov2` from the CIFAR-10 images, against the paper's figure for ViT-S/14.

It embeds 60,000 images, unless the feature cache has them.
"""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row
from benchmarks.suites.protocol import sweep


def run(data: Path) -> Iterator[Row]:
    yield Row(
        "`--protocol dinov2`, CIFAR-10 images",
        "",
        "the paper 97.7%",
        sweep(data / "cifar10")[1],
        "within 0.5",
    )
