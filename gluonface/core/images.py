"""Reading image files."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeGuard

import cv2
import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from gluonface.core.errors import InputError
from gluonface.core.pixels import DIMMEST_FLOAT_PEAK, MAX_PIXELS, check_size, to_rgb
from gluonface.core.strict_decoding import strict_decoding

FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "TIFF", "JPEG2000", "AVIF")
"""The Pillow decoders that may see a file. Others, such as EPS, would start outside programs."""
HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
DEEP_MODES = ("I", "I;16", "I;16L", "I;16B", "I;16N", "F")
"""The grey modes of more than 8 bits, which Pillow's own conversion clips to white."""
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
UNSCALED_PEAK = 64
"""16-bit colour whose high bytes stay below this holds unscaled samples of 14 bits or fewer."""
PILLOW_DEFAULT_LIMIT = 89_478_485

EncodedImage = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO
"""An image file: its path, its content, or a binary file object that is read from its current position."""
ImageSource = EncodedImage | np.ndarray | Image.Image

# Pillow's limit is one global, and its default is below what phones shoot. One that the program chose is kept.
if Image.MAX_IMAGE_PIXELS == PILLOW_DEFAULT_LIMIT:
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS


class UnknownFormatError(InputError):
    """No image decoder knows the file. It may be a video."""


def read_image(path: EncodedImage) -> np.ndarray:
    """The upright (H, W, 3) uint8 RGB pixels of an image file, or of its first frame. Raises InputError."""
    with open_image(path) as image:
        return image_pixels(upright(image))


def is_encoded_image(source: object) -> TypeGuard[EncodedImage]:
    return isinstance(source, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(source, "read")


def load_pixels(image: ImageSource, channel_order: str = "rgb") -> np.ndarray:
    """A file, a Pillow image or an array as upright (H, W, 3) uint8 RGB. `channel_order` describes an array."""
    if isinstance(image, np.ndarray):
        return to_rgb(image, channel_order)
    if is_encoded_image(image):
        return read_image(image)
    if isinstance(image, Image.Image):
        with _naming_failures("the Pillow image"):
            check_size(*image.size)
            return to_rgb(image_pixels(upright(image)))
    hint = " (cv2.imread returns None for a file that it cannot read)" if image is None else ""
    accepted = "a path, bytes, a binary file object, a NumPy array or a Pillow image"
    raise InputError(f"an image is {accepted}, not {type(image).__name__}{hint}")


@contextmanager
def open_image(source: EncodedImage) -> Iterator[Image.Image]:
    """Open an image and check the size in its header. A failure to decode it in the block is an InputError."""
    is_path = isinstance(source, str | os.PathLike)
    with _naming_failures(str(source) if is_path else "the encoded image"), _open_binary(source) as file:
        yield _open(file)


def _open_binary(source: EncodedImage) -> BinaryIO:
    """A seekable file at position 0. Closing it leaves a caller's file object open."""
    if isinstance(source, str | os.PathLike):
        return Path(source).open("rb")
    if isinstance(source, io.TextIOBase):
        raise InputError('the file object is in text mode: open it with "rb"')
    content = source if isinstance(source, bytes | bytearray | memoryview) else source.read()
    return io.BufferedReader(io.BytesIO(content))


def upright(image: Image.Image) -> Image.Image:
    """Decode the current frame and apply its orientation tag."""
    image.load()  # first, since some decoders turn the pixels themselves and then drop the tag
    try:
        turn = UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, struct.error):  # viewers show a picture with damaged EXIF as it is stored
        turn = None
    return image if turn is None else image.transpose(turn)


def image_pixels(image: Image.Image) -> np.ndarray:
    """A Pillow image of any mode as (H, W, 3) uint8 RGB. Transparency is ignored."""
    if image.mode in DEEP_MODES:
        return to_rgb(np.asarray(image))
    if image.mode in ("P", "PA"):
        image = image.convert("RGBA")
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _open(file: BinaryIO) -> Image.Image:
    """Pillow opens everything but float colour TIFF, and keeps too little of unscaled 16-bit colour."""
    try:
        image = Image.open(file, formats=_formats(file))
    except UnidentifiedImageError:
        file.seek(0)
        if file.read(4) not in TiffImagePlugin.PREFIXES:
            raise
        file.seek(0)
        tags = Image.Exif()
        tags.load_from_fp(file)
        if ExifTags.Base.ImageWidth not in tags or ExifTags.Base.ImageLength not in tags:
            raise OSError("its TIFF tags are missing") from None
        check_size(tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength])
        return _open_deep_colour(file)
    check_size(*image.size)
    deep = image.mode in ("RGB", "RGBA") and ";16" in str(image.tile) and not getattr(image, "is_animated", False)
    if deep and image.format in ("PNG", "TIFF") and np.asarray(image)[..., :3].max() < UNSCALED_PEAK:
        return _open_deep_colour(file)
    return image


def _open_deep_colour(file: BinaryIO) -> Image.Image:
    file.seek(0)
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise InputError("the image is truncated or damaged, or a kind of TIFF that cannot be decoded")
    if pixels.dtype.kind == "f" and pixels.max() < DIMMEST_FLOAT_PEAK:
        np.clip(pixels, 0, 1, out=pixels)  # in an editor's file, 1 is white and highlights overshoot it
    return Image.fromarray(to_rgb(pixels, "bgr"))


def _formats(file: BinaryIO) -> tuple[str, ...]:
    """The decoders to try on an open file. Loads the optional HEIC one if the file needs it."""
    start = file.peek(12)[:12]  # type: ignore[attr-defined]
    if not start:
        raise InputError("the file is empty")
    if start[4:8] != b"ftyp" or start[8:] not in HEIC_BRANDS:
        return FORMATS
    enable_heic()
    return ("HEIF", *FORMATS)


def enable_heic() -> None:
    """Teach Pillow to read and write HEIC."""
    try:
        import pillow_heif
    except ModuleNotFoundError as error:
        raise InputError('HEIC needs an extra: run pip install ".[heic]" in a gluonface checkout') from error
    pillow_heif.register_heif_opener()


@contextmanager
def _naming_failures(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        with strict_decoding:
            yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except UnidentifiedImageError as error:
        raise UnknownFormatError(f"{path}: not an image in a supported format, or its header is damaged") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        limit = min(MAX_PIXELS, Image.MAX_IMAGE_PIXELS or MAX_PIXELS)
        raise InputError(f"{path}: the image is past the limit of {limit / 1e6:g} megapixels") from error
    except Exception as error:  # decoders report damage through a dozen unrelated exception types
        cause = getattr(error, "strerror", None) or f"the image is truncated or damaged ({str(error).strip()})"
        raise InputError(f"{path}: {cause}") from error
