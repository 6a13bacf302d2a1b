"""The usual script: a Pillow loop over train/ and test/ class folders, then LogisticRegressionCV."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegressionCV


def read(folder: Path) -> tuple[np.ndarray, list[str]]:
    files = sorted(folder.glob("*/*.png"))
    pixels = np.stack([np.asarray(Image.open(file).convert("RGB")).ravel() for file in files])
    return pixels / np.float32(255), [file.parent.name for file in files]


if __name__ == "__main__":
    (X, y), (X_test, y_test) = (read(Path(sys.argv[1], split)) for split in ("train", "test"))
    mean = X.mean(axis=0)
    print(LogisticRegressionCV().fit(X - mean, y).score(X_test - mean, y_test))
