"""Any image, as upright 8-bit RGB."""

import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import numpy as np
import xxhash
from PIL import ExifTags, Image

from lineal.data import color, depth, formats
from lineal.data.color import DEFAULT, Decoding
from lineal.errors import DataError

Source = str | os.PathLike | Image.Image | np.ndarray
Images = Sequence[Source] | np.ndarray

MAX_PIXELS = 250_000_000
MAX_FILE_BYTES = 2**30
SMALL_PIXELS = 128 * 128
"""An image up to this size is always decoded whole."""
_RANGE_SAMPLE = 128
_HUGE_PIXELS = 50_000_000
_one_huge_image = threading.RLock()
# A PIL image that is in a list twice must not be loaded by two threads at once. Its id picks a lock.
_load_locks = [threading.Lock() for _ in range(251)]
# Opening a named pipe must not wait for a writer.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """The picture in a file: upright, RGB, uint8, (height, width, 3)."""
    with quiet_decoders():
        return np.array(open_image(path))


def open_image(source: Source, min_side: int | None = None, decoding: Decoding = DEFAULT) -> Image.Image:
    """An upright RGB image. A JPEG may come smaller, with both sides still `min_side` or more."""
    try:
        with decoded(content_of(source), [min_side], decoding) as (image,):
            return image
    except DataError as error:
        name = source if isinstance(source, str | os.PathLike) else "the image"
        raise DataError(f"Cannot read {name}: {error}.") from error


def source_name(source: Any, index: int) -> str:
    """What to call an image in a message."""
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else f"image {index}"


def as_images(images: Any) -> Images:
    """A user's collection of images as something to index: one array of them, or a list."""
    if isinstance(images, str | bytes | os.PathLike | Image.Image) or not hasattr(images, "__iter__"):
        raise DataError(f"Expected a list of images, not one {type(images).__name__}. Put it in a list.")
    if hasattr(images, "__array__") and (array := np.asarray(images)).dtype.kind not in "OUT":
        if array.ndim < 3 or not _is_image(array.dtype, array.shape[1:]):
            raise DataError(
                "An array of images must be uint8, and (n, height, width) or (n, height, width, 3). "
                f"This one is {array.dtype}, {array.shape}.{_array_advice(array)}"
            )
        if array.ndim == 3 and array.shape[2] in (3, 4):
            raise DataError(f"An array of shape {array.shape} looks like one colour image. Put it in a list.")
        return array
    return list(np.asarray(images).ravel() if hasattr(images, "__array__") else images)


def _is_image(dtype: np.dtype, shape: tuple[int, ...]) -> bool:
    return dtype == np.uint8 and len(shape) >= 2 and shape[2:] in ((), (1,), (3,), (4,))


def _array_advice(images: np.ndarray) -> str:
    advice = ""
    if images.dtype != np.uint8 and images.ndim > 2:
        advice += " Scale the values to 0..255, and use .astype(np.uint8)."
    if images.ndim == 4 and images.shape[1] in (1, 3) and images.shape[3] not in (1, 3, 4):
        advice += " Put the channels last with .transpose(0, 2, 3, 1)."
    return advice


def content_of(source: Source, limit: int = MAX_FILE_BYTES) -> bytes | Image.Image:
    """A file's bytes, or an image in memory. Here and in `decoded`, an error gives the reason alone."""
    if isinstance(source, str | os.PathLike):
        return _read_file(os.fspath(source), limit)
    if isinstance(source, Image.Image):
        return source
    if not isinstance(source, np.ndarray):
        raise DataError(f"expected a path, a PIL image or a uint8 array, not {type(source).__name__}")
    if not _is_image(source.dtype, source.shape):
        raise DataError(
            f"expected uint8, (height, width) or (height, width, 3), not {source.dtype}, {source.shape}"
        )
    return Image.fromarray(source[..., 0] if source.shape[2:] == (1,) else source)


def _read_file(path: str, limit: int) -> bytes:
    # These open as TIFFs, but what Pillow finds in them is a thumbnail.
    if path.lower().endswith(formats.RAW_SUFFIXES):
        raise DataError("camera RAW files are not read; export them as JPEG")
    try:
        descriptor = os.open(path, _READ_FLAGS)  # twice as quick as `open` on a small file
        try:
            data, size = b"", os.fstat(descriptor).st_size
            if size > limit:
                raise DataError(f"the file is over the limit of {limit >> 20} MB; save a smaller copy")
            while len(data) < size and (more := os.read(descriptor, size - len(data))):
                data += more
            return data
        finally:
            os.close(descriptor)
    except OSError as error:
        raise DataError(str(error.strerror).lower()) from error


@contextmanager
def decoded(
    content: bytes | Image.Image, min_sides: Sequence[int | None], decoding: Decoding = DEFAULT
) -> Iterator[list[Image.Image]]:
    """The upright RGB picture for each of `min_sides`. Those that need the same scale share one decoding.

    Huge images take turns inside this block, so that memory does not grow with the number of cores.
    """
    header = header_of(content)
    drafts = isinstance(content, bytes) and header.format == "JPEG"
    scales = [_jpeg_scale(header.size, side) if drafts else 1 for side in min_sides]
    with _one_huge_image if is_huge(header) else nullcontext():
        pictures = {
            scale: picture_of(header_of(content) if later else header, scale, decoding)
            for later, scale in enumerate(set(scales))
        }
        yield [pictures[scale] for scale in scales]


def is_huge(header: Image.Image) -> bool:
    return header.width * header.height > _HUGE_PIXELS


def header_of(content: bytes | Image.Image) -> Image.Image:
    """An image of an allowed size, whose pixels may not be decoded yet."""
    try:
        image = formats.read_header(content) if isinstance(content, bytes) else content
        if isinstance(content, bytes) and image.format == "PNG":
            formats.check_png(content)
            if "transparency" in image.info:
                color.scale_transparent_color(image, bits=content[24])
    except Exception as error:  # decoders report damage with errors of a dozen types
        raise _unreadable(error) from error
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise DataError(
            f"it has {image.width:,} x {image.height:,} pixels, and the limit is {MAX_PIXELS:,}; "
            "save a smaller copy"
        )
    return image


def picture_of(image: Image.Image, scale: int = 1, decoding: Decoding = DEFAULT) -> Image.Image:
    """Decode a header to upright RGB; a JPEG can be `scale` times smaller."""
    try:
        if scale > 1:
            image.draft(None, (image.width // scale, image.height // scale))
        with _load_locks[id(image) % len(_load_locks)]:
            image.load()
            turn = _turn(image)
        picture = color.to_rgb(image, decoding, getattr(image, "file_bytes", None))
        return picture if turn is None else picture.transpose(turn)
    except Exception as error:
        raise _unreadable(error) from error


def _turn(image: Image.Image) -> Image.Transpose | None:
    if image.info or image.format == "TIFF":
        with suppress(Exception):  # damaged metadata does not spoil the picture
            return _UPRIGHT.get(image.getexif()[ExifTags.Base.Orientation])
    return None


def learn_decoding(images: Images) -> Decoding:
    """The decoding for a training set: its 16-bit images, of 128 evenly spaced ones, decide the range."""
    ranges = []
    if not isinstance(images, np.ndarray):
        rows = np.linspace(0, len(images) - 1, min(_RANGE_SAMPLE, len(images))).round().astype(int)
        with quiet_decoders():
            for source in (images[row] for row in rows):
                if not source_name(source, 0).lower().endswith(formats.JPEG_SUFFIXES):
                    with suppress(Exception):  # an image that cannot be read is reported when its turn comes
                        ranges += _deep_extremes(content_of(source))
    return Decoding(depth.range_of_set(ranges))


def _deep_extremes(content: bytes | Image.Image) -> list[depth.Range]:
    header = header_of(content)
    if header.mode.startswith("I"):
        return [depth.extremes(np.asarray(header))]
    if isinstance(content, bytes) and depth.is_deep_color(header):
        return [depth.extremes(depth.color_samples(content)[..., :3])]
    return []


def file_key(data: bytes, decoding: Decoding) -> bytes:
    """A hash of a file, and of the decoding if that could change its picture."""
    key = xxhash.xxh3_128_digest(data)
    return key if color.is_plain(header_of(data)) else xxhash.xxh3_128_digest(key + repr(decoding).encode())


def _jpeg_scale(size: tuple[int, int], min_side: int | None) -> int:
    if not min_side or size[0] * size[1] <= SMALL_PIXELS:
        return 1
    return next((scale for scale in (8, 4, 2) if min(size) // scale >= min_side), 1)


def _unreadable(error: Exception) -> DataError:
    if isinstance(error, DataError):
        return DataError(*error.args)
    if isinstance(error, Image.DecompressionBombError):
        return DataError("it has more pixels than Pillow reads in this format; save a smaller copy, or a PNG")
    if "truncated" in str(error).lower():
        return DataError("the file is cut off")
    detail = " ".join(str(error).split()) or type(error).__name__
    return DataError(f"the image is damaged or of an unsupported kind ({detail})")


@contextmanager
def quiet_decoders() -> Iterator[None]:
    """Hide Pillow's remarks on metadata, which name no file. Enter it outside any worker threads."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield
