"""Any `transformers` image model, behind its own processor."""

import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from PIL import Image

from lineal._support.downloads import quiet
from lineal.data.dataset import Recipe
from lineal.errors import LinealError, import_extra
from lineal.features.backbone import local_files, store
from lineal.features.backbone.framing import FILTERS, Framing, View
from lineal.features.backbone.pooling import Pooling
from lineal.features.backbone.processor_config import follow
from lineal.features.backbone.torch_runner import TorchRunner, check_multiple, loading, torch_device

_UNUSED_WEIGHTS = ("pooler.", "mask_token", "num_batches_tracked")


@dataclass(eq=False)
class Transformers:
    """From the hub, at the `revision` that the first load finds, or from local `files`."""

    name: str
    view: View
    pooling: Pooling
    files: local_files.Files = field(default_factory=dict, repr=False)
    revision: str | None = None

    @classmethod
    def named(cls, name: str, view: View, pooling: Pooling) -> Self:
        if Path(name).is_dir():
            return cls(Path(name).absolute().name, view, pooling, local_files.read_folder(Path(name)))
        return cls(name, view, pooling)

    def __str__(self) -> str:
        return f"hf:{self.name}"

    def runner(self, device: str) -> TorchRunner:
        transformers = import_extra("transformers", "torch", str(self))
        where = torch_device(device)
        with loading(self), _quietly(transformers):
            model, processor, has_pooler = self._load(transformers)
            prepare, framing = processing(processor, self.view)
            if self.view.size:
                check_multiple(self.view.size, getattr(model.config, "patch_size", None))
            forward = partial(features_of, model.eval().to(where), self.pooling, has_pooler)
            runner = TorchRunner(forward, prepare, framing, where, model)
            runner.try_out()
        return runner

    def _load(self, transformers: Any) -> tuple[Any, Any, bool]:
        """The image tower, its processor, and whether its pooler has trained weights."""
        import torch

        self._pin()
        with local_files.unpacked(self.files) if self.files else nullcontext(self.name) as source:
            options = {"revision": self.revision, "trust_remote_code": False}
            config = transformers.AutoConfig.from_pretrained(source, **options)
            config._attn_implementation = None  # a config may name a kernel to download and run
            if config.model_type == "vit_mae":
                config.mask_ratio = 0.0  # it would hide a random three quarters of each image
            processor = transformers.AutoImageProcessor.from_pretrained(source, **options)
            model, report = transformers.AutoModel.from_pretrained(
                source, config=config, dtype=torch.float32, output_loading_info=True, **options
            )
        missing = sorted(report["missing_keys"])
        if needed := [key for key in missing if not any(part in key for part in _UNUSED_WEIGHTS)]:
            raise LinealError(f"its weights lack {needed[0]}.")
        return getattr(model, "vision_model", model), processor, not any("pooler." in key for key in missing)

    def _pin(self) -> None:
        if not self.files:
            self.revision = store.download_transformers(self.name, self.revision)

    def state(self) -> Recipe:
        if self.revision is None:
            self._pin()
        settings = {"model": str(self), "revision": self.revision, "source": "transformers"}
        return settings | asdict(self.view) | self.pooling.to_json(), self.files


@contextmanager
def _quietly(transformers: Any) -> Iterator[None]:
    """It would print a progress bar, and a table of the classifier's unused weights."""
    bars = transformers.utils.logging
    shown = bars.is_progress_bar_enabled()
    bars.disable_progress_bar()
    try:
        with quiet(logging.getLogger("transformers")), quiet(logging.getLogger("huggingface_hub")):
            yield
    finally:
        if shown:
            bars.enable_progress_bar()


def processing(processor: Any, view: View) -> tuple[Callable[[Image.Image], Any], Framing]:
    """From a picture to the model's input, and which part of the picture that shows."""

    def pixels(image: Image.Image, **steps: bool) -> Any:
        return processor(images=[image], return_tensors="pt", **steps)["pixel_values"][0]

    *_, height, width = pixels(Image.new("RGB", (256, 256))).shape
    resample = FILTERS.get(getattr(processor, "resample", 3), "bicubic")
    own = Framing((width, height), (width, height), resample)
    if view == View(crop=True):
        with suppress(LinealError, KeyError):  # the processor does the work, so its steps need not be known
            own = follow(processor.to_dict())[0]
        return pixels, own
    if view.crop and view.resize is None:
        own = follow(processor.to_dict())[0]
    framing = own.changed(view)
    crop = {"do_center_crop": False} if getattr(processor, "do_center_crop", False) else {}
    return lambda image: pixels(framing.apply(image), do_resize=False, **crop), framing


def features_of(model: Any, pooling: Pooling, has_pooler: bool, images: Any) -> Any:
    """By default the pooler's output, which for CLIP comes before the projection."""
    options = {"output_hidden_states": pooling.layers > 1}
    size = getattr(model.config, "image_size", None)
    if (
        images.shape[2:] != (size, size)
        and "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
    ):
        options["interpolate_pos_encoding"] = True
    output = model(pixel_values=images, **options)
    if pooling.is_default and has_pooler and getattr(output, "pooler_output", None) is not None:
        return output.pooler_output
    last = output.last_hidden_state
    earlier = output.hidden_states[1:-1] if pooling.layers > 1 else ()
    if last.ndim == 3 and (norm := getattr(model, "layernorm", None) or getattr(model, "norm", None)):
        earlier = [norm(layer) if layer.shape == last.shape else layer for layer in earlier]
    return pooling.of_tensors([*earlier, last], _prefix(model))


def _prefix(model: Any) -> int:
    """How many tokens come before the patches."""
    kinds = ("cls_token", "class_embedding", "distillation_token", "register_tokens")
    tokens = (weight for name, weight in model.named_parameters() if name.endswith(kinds))
    return sum(weight.shape[:-1].numel() for weight in tokens)
