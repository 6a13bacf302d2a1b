"""DINOv2-small as a careful PyTorch user runs it on a GPU: bfloat16, and a DataLoader worker on every core.

python dataloader_dinov2.py MODEL FOLDER OUT.npz    the features, and the seconds taken after loading
"""

import os
import sys
import time

import numpy as np
import torch
from torchvision import datasets, transforms
from transformers import AutoModel

BATCH = 128


def embed(name, folder):
    model = AutoModel.from_pretrained(name, dtype=torch.bfloat16).cuda().eval()
    mean, std = 255 * torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).cuda()[..., None, None]
    rows, began = [], time.perf_counter()
    resize = transforms.Resize((224, 224), transforms.InterpolationMode.BICUBIC)
    photos = datasets.ImageFolder(folder, transforms.Compose([resize, transforms.PILToTensor()]))
    loader = torch.utils.data.DataLoader(photos, BATCH, num_workers=os.cpu_count(), pin_memory=True)
    with torch.inference_mode():
        for pixels, _ in loader:
            rows.append(
                model(((pixels.cuda(non_blocking=True) - mean) / std).bfloat16()).pooler_output.clone()
            )
    return torch.cat(rows).float().cpu().numpy(), time.perf_counter() - began


if __name__ == "__main__":
    features, seconds = embed(*sys.argv[1:3])
    np.savez(sys.argv[3], features=features, seconds=seconds)
