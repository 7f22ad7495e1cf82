"""A reader's images as arrays: upright, in true colors and, for red against green, 32 x 32."""

import os
import warnings
from collections.abc import Sequence
from mimetypes import guess_type
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import ExifTags, Image, TiffImagePlugin

from .._core import checks
from .._core.warning import warn

SIDE = 32
# A larger photograph is decoded at a fraction of its size, but no smaller than DRAFT_SIDE.
LARGE_PIXELS = 2**24
DRAFT_SIDE = 1024

# Pillow cannot open HEIC, but a folder of phone pictures deserves an error, not silence.
SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".gif", ".bmp", ".tif", ".tiff"),
    *(".webp", ".avif", ".heic", ".heif", ".ppm", ".pgm", ".pbm", ".pnm", ".tga"),
}
# What file managers and network drives put beside photographs begins with one of these.
NO_PHOTOGRAPHS = (
    ".",
    "@eaDir",
    "@__thumb",
    "@Recycle",
    "#recycle",
    "#snapshot",
    "__MACOSX",
    "Thumbs.db",
)
# What undoes each EXIF orientation.
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# In these modes a pixel's numbers are its brightness.
PLAIN_MODES = {"1", "L", "LA", "I", "I;16", "F", "RGB", "RGBA"}


def _thumbnails(images: np.ndarray) -> np.ndarray:
    """The central square of each image, averaged down or stretched to 32 x 32."""
    height, width = images.shape[2:]
    side = min(height, width)
    top, left = (height - side) // 2, (width - side) // 2
    squares = images[:, :, top : top + side, left : left + side]
    if side == SIDE:
        return squares
    resize = torch.nn.AdaptiveAvgPool2d(SIDE)
    return np.stack([resize(torch.from_numpy(each.astype(np.float32))) for each in squares])


def _check_layout(image: Image.Image) -> None:
    """Pillow reads one kind of TIFF as garbage, and raises nothing."""
    if isinstance(image, TiffImagePlugin.TiffImageFile) and image.info["compression"] == "raw":
        by_channel = image.tag_v2.get(TiffImagePlugin.PLANAR_CONFIGURATION) == 2
        if by_channel and 16 in image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, ()):
            raise ValueError("its 16-bit channels are stored one after another; save it as PNG")


def _upright(image: Image.Image) -> Image.Image:
    """Unlike Pillow's exif_transpose, this does not write the other tags, which may be odd."""
    image.load()  # A TIFF is turned as it loads.
    turn = UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit gray to white, and so make copies.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    # Transparent pixels may hide any color. On black they add to no channel.
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(flat)[:, :, :3]


def pixels(images: Sequence[Image.Image]) -> list[np.ndarray]:
    """Upright arrays. Images that share a plain mode keep it, and all others become RGB."""
    modes = {image.mode for image in images}
    convert: Any = np.asarray if len(modes) == 1 and modes <= PLAIN_MODES else _rgb
    return [convert(_upright(image)) for image in images]


def _file_thumbnail(image: Image.Image) -> np.ndarray:
    """As `_thumbnails`, but converting only the pixels of one of its 32 rows at a time."""
    side = min(image.size)
    left, top = (image.width - side) // 2, (image.height - side) // 2
    thumbnail = np.empty((3, SIDE, SIDE), np.float32)
    for row in range(SIDE):
        upper, lower = row * side // SIDE, -(-(row + 1) * side // SIDE)
        band = _rgb(image.crop((left, top + upper, left + side, top + lower)))
        planes = torch.from_numpy(band.transpose(2, 0, 1).astype(np.float32))
        means = torch.nn.functional.adaptive_avg_pool2d(planes, (1, SIDE))
        thumbnail[:, row] = means[:, 0].numpy()
    return thumbnail.astype(np.uint8) if side == SIDE else thumbnail


def _read_file(path: Path) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        with Image.open(path) as image:
            _check_layout(image)
            if image.width * image.height > LARGE_PIXELS:
                image.draft(None, (DRAFT_SIDE, DRAFT_SIDE))  # Only JPEG can be decoded small.
            if image.size == (SIDE, SIDE):
                return _rgb(_upright(image)).transpose(2, 0, 1)
            return _file_thumbnail(_upright(image))


def read_files(paths: Sequence[Path]) -> np.ndarray:
    """Thumbnails, of shape (count, 3, 32, 32). Every file that cannot be read is named."""
    images, damaged = [], []
    for path in paths:
        try:
            images.append(_read_file(path))
        except Exception as error:  # Pillow's decoders raise errors of many kinds.
            damaged.append(f"cannot read the image {path}: {error}")
    if damaged:
        raise ValueError("\n".join(damaged))
    return np.stack(images)


def image_paths(folder: Path) -> list[Path]:
    """The images in a folder and below it, in order. What may be one too is counted aloud."""
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if not any(part.startswith(NO_PHOTOGRAPHS) for part in path.relative_to(folder).parts)
        and (path.is_symlink() or not path.is_dir())
    ]
    paths = [path for path in found if path.suffix.lower() in SUFFIXES and not path.is_dir()]
    if not paths:
        raise ValueError(f"{folder} holds no image files (.png, .jpg and the like)")
    others = sorted(path.name for path in {*found} - {*paths})
    if skipped := [name for name in others if "image" in (guess_type(name)[0] or "image")]:
        warn(
            f"read {len(paths):,} images from {folder}, and skipped {len(skipped):,} files of "
            f"other formats, or linked folders: {checks.some(skipped)}"
        )
    return paths


def _read_folder(folder: Path) -> np.ndarray:
    if not folder.is_dir():
        raise ValueError(
            f"images must be 'noise', 'photographs', an array or a folder; {folder} is no folder"
        )
    return read_files(image_paths(folder))


def _channels_first(images: np.ndarray) -> np.ndarray:
    shape = images.shape
    if images.ndim != 4 or (shape[1] == 3) == (shape[3] == 3) or 0 in shape:
        problem = "is ambiguous" if images.ndim == 4 and shape[1] == shape[3] == 3 else "is neither"
        if images.ndim == 4 and shape[3] == 4:
            problem += ". If the fourth channel is alpha, drop it with np.asarray(images)[..., :3]"
        raise ValueError(
            "images must be a stack of RGB images, of shape (count, height, width, 3) or "
            f"(count, 3, height, width); the shape {shape} {problem}"
        )
    return images if shape[1] == 3 else images.transpose(0, 3, 1, 2)


def stacked(rows: Sequence[Any]) -> np.ndarray:
    """Images, tensors or arrays of one shape, as one array."""
    if all(isinstance(row, Image.Image) for row in rows):
        rows = pixels(rows)
    arrays = list(map(checks.array, rows))
    for index, array in enumerate(arrays):
        if array.shape != arrays[0].shape:
            raise ValueError(
                f"the inputs must have one shape, but number {index} has {array.shape} and "
                f"number 0 has {arrays[0].shape}"
            )
    return np.array(arrays)


def _read_array(values: Any) -> np.ndarray:
    images = stacked(values) if isinstance(values, list | tuple) else checks.array(values)
    if images.dtype.kind not in "uif":
        raise TypeError(
            f"images must be a folder or one array of numbers, and not of {images.dtype}"
        )
    if not np.isfinite(images).all():
        raise ValueError("images contains NaN or infinity")
    return _thumbnails(_channels_first(images.astype("f") if images.dtype.kind == "f" else images))


def read_images(source: Any) -> np.ndarray:
    """The distinct images, sorted by content, so that names, order and copies do not matter."""
    is_path = isinstance(source, str | os.PathLike)
    images = _read_folder(Path(source).expanduser()) if is_path else _read_array(source)
    distinct = np.unique(images, axis=0)
    if copies := len(images) - len(distinct):
        warn(f"{copies:,} of the {len(images):,} images are copies of others, and are left out")
    return distinct
