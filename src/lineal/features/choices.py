"""Turn the user's choice of features and device into a representation."""

import os
from pathlib import Path
from typing import Any

from lineal.errors import LinealError, import_extra
from lineal.features.base import Representation
from lineal.features.joined import Joined
from lineal.features.recipes import from_name


def features_for(data: Any, features: Any) -> Any:
    """`features`, but for `digits` the default is pixels, so that the first example needs no download."""
    is_digits = isinstance(data, str | os.PathLike) and str(data) == "digits" and not Path(data).exists()
    return "pixels" if features is None and is_digits else features


def choose_representation(features: Any, device: str, **options: Any) -> Representation:
    """`features` is a name, a representation, a `torch.nn.Module`, or None for DINOv2.

    `options` set up one that is named.
    """
    features = "dinov2" if features is None else features
    if isinstance(features, str | os.PathLike):
        return on_device(from_name(os.fspath(features), **options), device)
    if hasattr(features, "forward"):
        from lineal.features.backbone import Backbone

        features = Backbone(features)
    if not isinstance(features, Representation):
        raise LinealError(
            f"features is a name such as 'dinov2', or one of lineal.features, not {features!r}."
        )
    from sklearn.base import clone

    return on_device(clone(features), device)


def as_published(representation: Representation, protocol: str) -> Representation:
    """With each backbone cropping as the protocol's paper does."""
    if isinstance(representation, Joined):
        return Joined([as_published(part, protocol) for part in representation.parts])
    return representation.published(protocol) if hasattr(representation, "published") else representation


def on_device(representation: Representation, device: str) -> Representation:
    """Move the parts that can run on `device` there; the others stay on the CPU."""
    if device != "cpu":
        if "device" in representation.get_params():
            representation.set_params(device=device)
        for part in [*getattr(representation, "parts", ()), *getattr(representation, "parts_", ())]:
            on_device(part, device)
    return representation


def check_device(device: str) -> None:
    if device == "cpu":
        return
    if str(device).partition(":")[0] not in ("cpu", "cuda"):
        raise LinealError(f"There is no device {device!r}. Choose cpu, cuda or cuda:N.")
    torch = import_extra("torch", "torch", f"The device {device!r}")
    try:
        torch.empty(1, device=device)
    except (AssertionError, RuntimeError) as error:
        raise LinealError(f"The device {device!r} is not available: {str(error).splitlines()[0]}") from error


def names_of(representation: Representation | None) -> list[str]:
    """What the user calls each part of a representation. Saved features of unknown origin have none."""
    if representation is None:
        return []
    if parts := getattr(representation, "parts_", None):
        return [name for part in parts for name in names_of(part)]
    return [getattr(representation, "label", representation.name)]
