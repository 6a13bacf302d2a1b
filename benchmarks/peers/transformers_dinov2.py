"""DINOv2-small as a `transformers` user runs it, in float32 and in batches, on every core.

python transformers_dinov2.py MODEL embed LIST.txt OUT.npz    the photos' features, and the seconds taken
python transformers_dinov2.py MODEL predict HEAD.npz PHOTO    one photo's class
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

BATCH = 8


def embed(name, paths):
    processor = AutoImageProcessor.from_pretrained(name)
    model = AutoModel.from_pretrained(name).eval()
    rows, began = [], time.perf_counter()
    with torch.inference_mode():
        for start in range(0, len(paths), BATCH):
            images = [Image.open(path).convert("RGB") for path in paths[start : start + BATCH]]
            rows.append(model(**processor(images=images, return_tensors="pt")).pooler_output.numpy())
    return np.concatenate(rows), time.perf_counter() - began


if __name__ == "__main__":
    name, action, first, second = sys.argv[1:]
    if action == "embed":
        features, seconds = embed(name, Path(first).read_text().splitlines())
        np.savez(second, features=features, seconds=seconds)
    else:
        head = np.load(first)
        print(head["classes"][np.argmax(embed(name, [second])[0] @ head["coef"].T + head["intercept"])])
