"""Follow the settings of a `transformers` image processor without `transformers`: exactly, or not at all."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lineal.errors import LinealError
from lineal.features.backbone.framing import FILTERS, Framing, width_and_height

CONFIGS = ("processor_config.json", "preprocessor_config.json")
"""Version 5 of `transformers` nests a processor's settings in the first, which then counts."""

_CROPS = {"do_center_crop": True, "crop_size": 224}
# The processors whose steps are known, with the defaults that a file may leave out.
_FAMILIES: dict[str, dict[str, Any]] = {
    "": {},
    "beit": {},
    "bit": _CROPS,
    "blip": {},
    "clip": _CROPS,
    "convnext": {"crop_pct": 224 / 256},
    "deit": _CROPS,
    "dinov3vit": {"resample": 2},
    "efficientnet": {"do_center_crop": False, "include_top": True},
    "levit": _CROPS,
    "mobilenetv1": _CROPS | {"resample": 2},
    "mobilenetv2": _CROPS | {"resample": 2},
    "poolformer": _CROPS | {"crop_pct": 0.9},
    "siglip": {},
    "vit": {"resample": 2},
}
_STEPS = {"do_center_crop", "do_convert_rgb", "do_normalize", "do_reduce_labels", "do_rescale", "do_resize"}
_SQUARE_SIZE = {"beit", "blip", "deit", "dinov3vit", "efficientnet", "siglip", "vit"}
_CONVNEXT_SQUASHES_FROM = 384


@dataclass(frozen=True)
class Normalization:
    """A network takes (pixel / 255 - mean) / std. The defaults are ImageNet's."""

    mean: Any = (0.485, 0.456, 0.406)
    std: Any = (0.229, 0.224, 0.225)

    def changed(self, mean: Any, std: Any) -> Normalization:
        """With the values that are not None."""
        return Normalization(self.mean if mean is None else mean, self.std if std is None else std)

    def per_channel(self, channels: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the std, checked, for RGB or for one grey channel."""
        mean, std = np.ravel(self.mean), np.ravel(self.std)
        for array, given in ((mean, self.mean), (std, self.std)):
            if array.dtype.kind not in "iuf" or array.size not in (1, 3) or not np.isfinite(array).all():
                raise LinealError(f"mean and std must each be one number or three, not {given!r}.")
        if not (std > 0).all():
            raise LinealError(f"std must be positive, not {self.std}.")
        if channels == 1:
            mean, std = mean.mean(keepdims=True), std.mean(keepdims=True)
        return mean.astype(np.float32), std.astype(np.float32)


def read_preprocessing(*folders: Path) -> tuple[Framing, Normalization]:
    """What the first of `folders` with a processor's settings asks for, or else the ImageNet convention."""
    for path in (folder / name for folder in folders for name in CONFIGS if (folder / name).is_file()):
        try:
            config = json.loads(path.read_bytes())
            config = config.get("image_processor") if path.name == CONFIGS[0] else config
            if config is not None:
                return follow(config)
        except (OSError, ValueError, KeyError, TypeError, AttributeError, ZeroDivisionError) as error:
            cause = error if isinstance(error, LinealError) else f"{type(error).__name__}: {error}"
            raise LinealError(f"Cannot follow {path} ({cause}).") from error
    return Framing(), Normalization()


def follow(config: dict[str, Any]) -> tuple[Framing, Normalization]:
    kind = config.get("image_processor_type") or config.get("feature_extractor_type") or ""
    family = re.sub("(ImageProcessor|FeatureExtractor).*", "", kind).lower()
    unknown = [
        step for step, used in config.items() if step.startswith("do_") and used and step not in _STEPS
    ]
    if family not in _FAMILIES or unknown:
        what = unknown[0] if unknown else kind
        raise LinealError(f"only transformers can do {what}; give the model as hf:NAME")
    config = _FAMILIES[family] | {key: value for key, value in config.items() if value is not None}
    return _framing(config, family), _normalization(config)


def _framing(config: dict[str, Any], family: str) -> Framing:
    if not config.get("do_resize", True):
        raise LinealError("it does not resize images")
    resample = FILTERS.get(config.get("resample", 3), f"number {config.get('resample')}")
    size, share = config["size"], config.get("crop_pct")
    crop = (
        width_and_height(config["crop_size"]) if config.get("do_center_crop", "crop_size" in config) else None
    )
    if isinstance(size, dict) and size.get("longest_edge"):
        raise LinealError("it sets a longest edge")
    side = size.get("shortest_edge") if isinstance(size, dict) else None if family in _SQUARE_SIZE else size
    if side is None:
        sides = width_and_height(size)
        if share:  # PoolFormer's rule
            return Framing(crop or sides, int(min(sides) / share), resample)
        return Framing(crop or sides, sides, resample)
    if crop:
        enlarged = 256 / 224 * side if family == "levit" else side / (share or 1)
        return Framing(crop, int(enlarged), resample)
    if share and side < _CONVNEXT_SQUASHES_FROM:  # ConvNeXt's rule, which the ResNets share
        return Framing((side, side), int(side / share), resample)
    if family not in ("", "convnext"):
        raise LinealError("it gives images of different shapes")
    return Framing((side, side), (side, side), resample)


def _normalization(config: dict[str, Any]) -> Normalization:
    """Every step is affine, so together they are one mean and one std."""
    rescales = config.get("do_rescale", True)
    unit = 255 * config.get("rescale_factor", 1 / 255) if rescales else 255
    mean, std = np.zeros(1), np.ones(1)
    if config.get("do_normalize", True):
        mean, std = np.ravel(config["image_mean"]), np.ravel(config["image_std"])
    if rescales and config.get("rescale_offset"):
        mean = mean + 1
    if config.get("include_top"):  # EfficientNet divides a second time
        std = std * np.ravel(config["image_std"])
    return Normalization((mean / unit).tolist(), (std / unit).tolist())
