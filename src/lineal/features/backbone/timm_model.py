"""A timm model without its classifier, behind its own evaluation transform."""

from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import xxhash

from lineal.data.dataset import Recipe
from lineal.errors import LinealError, import_extra
from lineal.features.backbone import local_files, store
from lineal.features.backbone.framing import MAX_SIDE, Framing, View
from lineal.features.backbone.pooling import Pooling
from lineal.features.backbone.torch_runner import TorchRunner, check_multiple, loading, torch_device

_FOLDER = "local-dir:"
_HEAD = ("head.", "head_dist.", "fc.", "classifier.")


@dataclass(eq=False)
class Timm:
    """Loading fixes the full name and a digest of the weights, which later loads must match."""

    name: str
    view: View
    pooling: Pooling
    files: local_files.Files = field(default_factory=dict, repr=False)
    digest: str | None = None

    @classmethod
    def named(cls, name: str, weights: Path | None, view: View, pooling: Pooling) -> Self:
        if weights is not None:
            return cls(name, view, pooling, local_files.read_weights(weights))
        if name.startswith(_FOLDER):
            folder = Path(name.removeprefix(_FOLDER))
            return cls(_FOLDER + folder.absolute().name, view, pooling, local_files.read_folder(folder))
        return cls(name, view, pooling)

    def __str__(self) -> str:
        return f"timm:{self.name}"

    def runner(self, device: str) -> TorchRunner:
        timm = import_extra("timm", "torch", str(self))
        where = torch_device(device)
        with loading(self):
            model = self._create(timm).eval()
            config = _configure(model, timm.data.resolve_model_data_config(model), self.view)
            digest = _digest(model, config)
            forward = model if self.pooling.is_default else partial(_pooled, model, self.pooling)
            runner = TorchRunner(
                forward, timm.data.create_transform(**config), _framing(config), where, model.to(where)
            )
            runner.try_out()
        if self.digest not in (None, digest):
            raise LinealError(
                f"The weights or the preprocessing of {self} are not those that this model was trained with. "
                "Use the same weights, or train again."
            )
        # A name without a tag means timm's default weights, which change from one release to the next.
        if (tag := model.pretrained_cfg.get("tag")) and not set(self.name) & set(".:"):
            self.name = f"{self.name}.{tag}"
        self.digest = digest
        return runner

    def _create(self, timm: Any) -> Any:
        if not self.files:
            store.download_timm(self.name)
            return timm.create_model(self.name, pretrained=True, num_classes=0)
        with local_files.unpacked(self.files) as folder:
            if self.name.startswith(_FOLDER):
                return timm.create_model(f"{_FOLDER}{folder}", pretrained=True, num_classes=0)
            model = timm.create_model(self.name, pretrained=False, num_classes=0)
            found = timm.models.load_checkpoint(model, str(next(folder.iterdir())), strict=False)
        # The classifier of any task may be left over, but nothing else.
        if found and (
            odd := found.missing_keys + [k for k in found.unexpected_keys if not k.startswith(_HEAD)]
        ):
            raise LinealError(f"the weights are for another architecture ({odd[0]} does not match).")
        return model

    def state(self) -> Recipe:
        if self.digest is None:
            self.runner("cpu")
        settings = {"model": str(self), "digest": self.digest, "source": "timm"}
        return settings | asdict(self.view) | self.pooling.to_json(), self.files


def _configure(model: Any, config: dict[str, Any], view: View) -> dict[str, Any]:
    if view.size is not None:
        check_multiple(view.size, getattr(getattr(model, "patch_embed", None), "patch_size", None))
        config["input_size"] = (3, *view.size[::-1])
        if hasattr(model, "set_input_size"):
            model.set_input_size(img_size=view.size[::-1])
        elif model.pretrained_cfg.get("fixed_input_size"):
            raise LinealError("its size is fixed.")
    if not view.crop:
        config["crop_pct"], config["crop_mode"] = 1.0, "squash"
    if view.resize is not None:
        side = max(config["input_size"])
        Framing((side, side), view.resize)
        # timm resizes to floor(side / crop_pct); the half keeps rounding from costing a pixel.
        config["crop_pct"], config["crop_mode"] = side / (view.resize + 0.5), "center"
    return config


def _framing(config: dict[str, Any]) -> Framing:
    """What timm's transform does, to within a pixel."""
    _, height, width = config["input_size"]
    wide, high = (min(max(round(side / config["crop_pct"]), side), MAX_SIDE) for side in (width, height))
    return Framing((width, height), max(wide, high) if config["crop_mode"] == "center" else (wide, high))


def _digest(model: Any, config: dict[str, Any]) -> str:
    keys = "input_size", "interpolation", "mean", "std", "crop_pct", "crop_mode"
    digest = xxhash.xxh3_128(repr([np.asarray(config[key]).tolist() for key in keys]).encode())
    for parameter in model.parameters():
        digest.update(parameter.detach().float().numpy().tobytes())
    return digest.hexdigest()


def _pooled(model: Any, pooling: Pooling, images: Any) -> Any:
    """A transformer's layers are its blocks, and a convolutional network's are its stages."""
    import torch

    prefix = getattr(model, "num_prefix_tokens", 0)
    tokens = {"return_prefix_tokens": True, "output_fmt": "NLC"} if prefix else {}
    if prefix:
        pooling.check_depth(len(model.blocks))
    else:
        pooling.check_depth(len(model.feature_info))
    layers = model.forward_intermediates(
        images, indices=pooling.layers, norm=True, intermediates_only=True, **tokens
    )
    if prefix:
        layers = [torch.cat([first, patches], 1) for patches, first in layers]
    return pooling.of_tensors(layers, prefix)
