"""The script that a user would write: a Pillow loop, a library's features, and LogisticRegressionCV.

python -m benchmarks.peers.usual_script FOLDER FEATURES    prints the accuracy on FOLDER/test
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

from benchmarks.peers import descriptors


def load(files, side, mode="RGB"):
    return (np.asarray(Image.open(file).convert(mode).resize((side, side))) for file in files)


def pixels(files, side, n_train):
    return [image.ravel() / np.float32(255) for image in load(files, min(side, 32))]


def hog(files, side, n_train):
    return [descriptors.skimage_hog(image) for image in load(files, np.clip(side, 32, 128))]


def gist(files, side, n_train):
    bank = descriptors.gabor_bank(256, 256).astype(np.float32)
    return [descriptors.numpy_gist(image, bank) for image in load(files, 256, "L")]


def sift(files, side, n_train):
    import cv2
    from sklearn.cluster import MiniBatchKMeans

    found = [cv2.SIFT_create().detectAndCompute(image, None)[1] for image in load(files, 256, "L")]
    words = MiniBatchKMeans(256, random_state=0).fit(np.concatenate(found[:n_train]))
    return [np.sqrt(np.bincount(words.predict(one), minlength=256) / len(one)) for one in found]


def dinov2(files, side, n_train):
    from benchmarks.peers.transformers_dinov2 import embed

    return embed("facebook/dinov2-small", files)[0]


def timm_model(name, files):
    import timm
    import torch

    model = timm.create_model(name, pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with torch.inference_mode():
        return model(torch.stack([transform(Image.open(file).convert("RGB")) for file in files])).numpy()


def onnx_model(path, files):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    mean, std = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]) * 255
    inputs = (((image - mean) / std).transpose(2, 0, 1)[None] for image in load(files, 224))
    return [session.run(None, {session.get_inputs()[0].name: image})[0][0] for image in inputs]


def describe(name, files, n_train):
    if name.startswith("timm:"):
        return timm_model(name.removeprefix("timm:"), files)
    if name.endswith(".onnx"):
        return onnx_model(name, files)
    side = min(Image.open(files[0]).size)
    return np.hstack([globals()[part](files, side, n_train) for part in name.split("+")])


if __name__ == "__main__":
    train, test = (sorted(Path(sys.argv[1], split).glob("*/*")) for split in ("train", "test"))
    X, X_test = np.split(np.asarray(describe(sys.argv[2], train + test, len(train))), [len(train)])
    y, y_test = ([file.parent.name for file in files] for files in (train, test))
    folds = min(5, np.unique(y, return_counts=True)[1].min())
    model = LogisticRegressionCV(cv=int(folds)) if folds > 1 else LogisticRegression()
    print(model.fit(X - X.mean(axis=0), y).score(X_test - X.mean(axis=0), y_test))
