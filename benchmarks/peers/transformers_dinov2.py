"""DINOv2-small as a `transformers` user runs it, in float32 and in batches, on every core.

python transformers_dinov2.py embed FOLDER OUT.npz      features of FOLDER/<class>/*.jpg
python transformers_dinov2.py predict HEAD.npz PHOTO    one photo's class, from `coef`, `intercept`, `classes`
"""

import sys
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
    rows = []
    with torch.inference_mode():
        for start in range(0, len(paths), BATCH):
            images = [Image.open(path).convert("RGB") for path in paths[start : start + BATCH]]
            rows.append(model(**processor(images=images, return_tensors="pt")).pooler_output.numpy())
    return np.concatenate(rows)


if __name__ == "__main__":
    action, first, second = sys.argv[1:]
    if action == "embed":
        photos = sorted(Path(first).glob("*/*.jpg"))
        np.savez(second, X=embed(photos), y=[photo.parent.name for photo in photos])
    else:
        head = np.load(first)
        print(head["classes"][np.argmax(embed([second]) @ head["coef"].T + head["intercept"])])
