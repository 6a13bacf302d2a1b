"""DINOv2-small as a `transformers` user runs it, in float32 and in batches, on every core.

python transformers_dinov2.py embed LIST.txt OUT.npz    the listed photos' features, and the seconds taken
python transformers_dinov2.py predict HEAD.npz PHOTO    one photo's class
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

NAME = "facebook/dinov2-small"
BATCH = 8


def embed(paths):
    processor = AutoImageProcessor.from_pretrained(NAME, local_files_only=True)
    model = AutoModel.from_pretrained(NAME, local_files_only=True).eval()
    rows, began = [], time.perf_counter()
    with torch.inference_mode():
        for start in range(0, len(paths), BATCH):
            images = [Image.open(path).convert("RGB") for path in paths[start : start + BATCH]]
            rows.append(model(**processor(images=images, return_tensors="pt")).pooler_output.numpy())
    return np.concatenate(rows), time.perf_counter() - began


if __name__ == "__main__":
    action, first, second = sys.argv[1:]
    if action == "embed":
        features, seconds = embed(Path(first).read_text().splitlines())
        np.savez(second, features=features, seconds=seconds)
    else:
        head = np.load(first)
        print(head["classes"][np.argmax(embed([second])[0] @ head["coef"].T + head["intercept"])])
