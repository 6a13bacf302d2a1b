"""Every pixel format to 8-bit sRGB: deep samples, colour profiles and transparency."""

import io
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from PIL import Image, ImageCms

from lineal.data import depth, formats
from lineal.errors import ModelFileError

_PALE = 224  # a shape whose channels are all this bright has under an eighth of full contrast with white
_PROFILE_MODES = ("RGB", "L", "CMYK")


@dataclass(frozen=True)
class Decoding:
    """The choices in turning a file into pixels. A model keeps them, to see new images as it saw the first.

    `sample_range` has the 16-bit values that show as black and white; None is the file's whole range.
    `literal` is the rule of format-1 files: no colour profile is applied, and every fourth band is
    transparency over white.
    """

    sample_range: depth.Range | None = None
    literal: bool = False

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"sample_range": self.sample_range and list(self.sample_range)}

    @classmethod
    def from_json(cls, fields: dict[str, Any] | None) -> Self:
        """None stands for a recipe of format 1, which has no such entry."""
        if fields is None:
            return cls(literal=True)
        match fields["sample_range"]:
            case None:
                return cls(None, bool(fields["literal"]))
            case [int(black), int(white)] if 0 <= black < white < 2**17:
                return cls((black, white), bool(fields["literal"]))
        raise ModelFileError(f"The saved range of sample values is damaged: {fields['sample_range']!r}.")


DEFAULT = Decoding()


def is_plain(header: Image.Image) -> bool:
    """Whether every `Decoding` gives the same picture."""
    return (
        header.mode in ("RGB", "L")
        and "transparency" not in header.info
        and not depth.is_deep_color(header)
        and _profile_transform(header.info.get("icc_profile"), header.mode) is None
    )


def to_rgb(image: Image.Image, decoding: Decoding, data: bytes | None = None) -> Image.Image:
    """A loaded image as opaque RGB, which may be `image` itself. `data` is its file, if it has one."""
    if image.mode == "RGB" and not image.info and not decoding.sample_range:
        return image
    profile = None if decoding.literal else image.info.get("icc_profile")
    if depth.is_deep_grey(image):
        image = depth.grey_in_eight_bits(image, decoding.sample_range)
    elif not decoding.literal and image.mode in ("RGB", "RGBA"):
        image = _as_measured(image, decoding.sample_range, data)
    if not image.has_transparency_data:
        return _in_srgb(image, profile)
    image = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
    canvas = Image.new("RGB", image.size, "white" if decoding.literal or not _is_pale(image) else "black")
    canvas.paste(_in_srgb(image, profile), mask=image)
    return canvas


def scale_transparent_color(image: Image.Image, bits: int) -> None:
    """Pillow scales the samples of a PNG of this depth to 8 bits, but not its transparent colour."""
    color = image.info["transparency"]
    if image.mode == "L" and color < 2**bits:
        image.info["transparency"] = color * 255 // (2**bits - 1)
    elif image.mode == "RGB" and bits == 16:
        image.info["transparency"] = tuple(sample >> 8 for sample in color)


def _as_measured(image: Image.Image, known: depth.Range | None, data: bytes | None) -> Image.Image:
    """Undo what Pillow does to a sensor's data: it drops low bytes, and takes a fourth band for alpha."""
    four_bands = image.format == "TIFF" and image.mode == "RGBA"
    if not (known or four_bands):
        return image
    if data and depth.is_deep_color(formats.read_header(data)):
        samples = depth.color_samples(data)
        colors = depth.scaled(samples[..., :3], *known or (0, 2**16 - 1))
    elif four_bands:
        samples = formats.read_stored(data) if data else np.asarray(image)
        colors = samples[..., :3]
    else:
        return image
    if image.mode == "RGB" or (four_bands and _is_measurement(samples)):
        return Image.fromarray(colors)
    return Image.fromarray(np.dstack([colors, np.asarray(image)[..., 3]])) if known else image


def _is_measurement(samples: np.ndarray) -> bool:
    """Whether the fourth band is something like infrared. A mask is flat, or mostly opaque where it shows."""
    colors, band = samples[..., :3], samples[..., 3]
    shown = band[band > 0]
    if not shown.size or shown.min() == shown.max() or (colors == colors[0, 0]).all():
        return False
    if shown.size < band.size and (colors <= band[..., None]).all():
        return False  # a soft cut-out, whose colours are stored multiplied by alpha
    return bool(np.mean(shown == np.iinfo(band.dtype).max) < 0.5)


def _is_pale(image: Image.Image) -> bool:
    """Whether an RGBA image is a shape that would all but vanish on white."""
    alpha = image.getchannel("A")
    least, most = alpha.getextrema()
    if least == most:
        return False
    # Pillow weighs by alpha as it averages, so hidden colours do not count.
    pixels = np.asarray(image.reduce(max(1, min(image.size) // 64)), np.float32)
    return bool((pixels[..., :3].min(axis=2) * pixels[..., 3]).sum() > _PALE * pixels[..., 3].sum())


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode not in _PROFILE_MODES:
        image = image.convert("RGB")
    if transform := _profile_transform(profile, image.mode):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=16)
def _profile_transform(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """From a profile to sRGB. None if it is sRGB, is damaged or does not fit the mode, as in a browser."""
    if not profile:
        return None
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except OSError, TypeError, ImageCms.PyCMSError:
        return None
    lattice = np.mgrid[0:256:51, 0:256:51, 0:256:51].reshape(3, 1, -1).T.astype(np.uint8)
    probe = Image.fromarray(lattice).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > 1 else None
