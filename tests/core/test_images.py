import io
import os
import struct
import sys
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageFile

from gluonface import InputError, read_image
from gluonface.core.images import enable_heic, load_pixels, open_image

STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.fixture(scope="module")
def photo():
    rows, columns = np.indices((48, 64))
    return np.dstack([rows * 5, columns * 4, 250 - rows * 2 - columns * 2]).astype(np.uint8)


def assert_close(read, expected, tolerance=4):
    assert read.dtype == np.uint8 and read.flags.c_contiguous and read.shape == expected.shape
    assert np.abs(read.astype(int) - expected).mean() <= tolerance


@pytest.mark.parametrize("convert", [bytes, bytearray, memoryview, io.BytesIO])
def test_encoded_bytes_and_file_objects_are_decoded_and_never_quoted(photo, convert):
    content = cv2.imencode(".png", photo[..., ::-1])[1].tobytes()
    assert_close(read_image(convert(content)), photo, 0)
    assert_close(load_pixels(convert(content)), photo, 0)
    with pytest.raises(InputError, match=r"^the encoded image: not an image in a supported format") as error:
        load_pixels(convert(b"secret " * 100))
    assert "secret" not in str(error.value)


def test_a_file_object_is_read_from_its_position_and_left_open(photo):
    file = io.BytesIO(b"header" + cv2.imencode(".png", photo[..., ::-1])[1].tobytes())
    file.seek(6)
    assert_close(read_image(file), photo, 0)
    assert not file.closed
    with pytest.raises(InputError, match="text mode"):
        read_image(io.StringIO("text"))


def png_header(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "heic"])
def test_every_orientation_tag_gives_the_upright_picture(photo, tmp_path, suffix):
    if suffix == "heic":
        pytest.importorskip("pillow_heif")
        enable_heic()
    for tag, store in STORED.items():
        exif = Image.Exif()
        exif[0x112] = tag
        Image.fromarray(store(photo)).save(tmp_path / f"{tag}.{suffix}", exif=exif.tobytes())
        assert_close(read_image(tmp_path / f"{tag}.{suffix}"), photo)


def test_a_pillow_image_is_turned_upright_too(photo, tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(np.rot90(photo)).save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as image:
        assert_close(load_pixels(image), photo, 0)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0\xff\xff\0\0"])
def test_damaged_exif_does_not_lose_the_picture(photo, tmp_path, suffix, exif):
    Image.fromarray(photo).save(tmp_path / f"a.{suffix}", exif=exif)
    assert_close(read_image(tmp_path / f"a.{suffix}"), photo)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("RGBA", "png"), ("RGBA", "webp"), ("P", "png"), ("P", "gif"), ("CMYK", "jpg"), ("CMYK", "tif"), ("RGB", "bmp")],
)
def test_colour_modes(photo, tmp_path, mode, suffix):
    Image.fromarray(photo).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / f"a.{suffix}")
    assert_close(read_image(tmp_path / f"a.{suffix}"), photo, 5)


def test_lab(photo, tmp_path):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    ImageCms.profileToProfile(Image.fromarray(photo), *profiles, outputMode="LAB").save(tmp_path / "a.tif")
    assert_close(read_image(tmp_path / "a.tif"), photo)


@pytest.mark.parametrize(("mode", "suffix"), [("L", "jpg"), ("LA", "png"), ("I", "tif"), ("F", "tif")])
def test_grey_modes(photo, tmp_path, mode, suffix):
    Image.fromarray(photo[..., 0]).convert(mode).save(tmp_path / f"a.{suffix}")
    assert_close(read_image(tmp_path / f"a.{suffix}"), photo[..., [0, 0, 0]], 1)


def test_one_bit(photo, tmp_path):
    Image.fromarray(photo[..., 0] > 99).save(tmp_path / "a.tif", compression="group4")
    assert_close(read_image(tmp_path / "a.tif"), (photo[..., [0, 0, 0]] > 99) * 255, 0)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channels", [[0], [0, 1, 2]])
@pytest.mark.parametrize("white", [1023, 4095, 65535])
def test_deep_samples(photo, tmp_path, suffix, channels, white):
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), (photo[..., channels[::-1]] / 255 * white).astype(np.uint16))
    assert_close(read_image(tmp_path / f"a.{suffix}"), photo[..., (channels * 3)[:3]], 1)


def test_float_colour_tiff(photo, tmp_path):
    cv2.imwrite(str(tmp_path / "a.tif"), photo[..., ::-1] / np.float32(255), [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    assert_close(read_image(tmp_path / "a.tif"), photo, 0)


@pytest.mark.parametrize("name", ["фото 顔.JPG", "no suffix", "-dash.png", "a\nb%d.jpg", os.fsdecode(b"caf\xe9.gif")])
def test_the_name_does_not_matter(photo, tmp_path, name):
    Image.fromarray(photo).save(tmp_path / name, "PNG")
    assert_close(read_image(str(tmp_path / name)), photo, 0)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "GIF"])
@pytest.mark.parametrize("lenient", [False, True])
def test_a_truncated_file_is_refused(portrait, tmp_path, image_format, lenient, monkeypatch):
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", lenient)  # importing GluonCV sets it
    content = io.BytesIO()
    Image.fromarray(portrait[:128, :128]).save(content, image_format)
    (tmp_path / "cut").write_bytes(content.getvalue()[: content.tell() * 2 // 3])
    with pytest.raises(InputError, match=r"cut: .*truncated"):
        read_image(tmp_path / "cut")
    assert ImageFile.LOAD_TRUNCATED_IMAGES is lenient


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (png_header(20_000, 13_000), "limit of 250 megapixels"),
        (png_header(90_000, 90_000), "limit of 250 megapixels"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.jpg: .*{cause}"):
        read_image(tmp_path / "bad.jpg")


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_image(tmp_path / "gone.jpg")
    with pytest.raises(InputError, match="Is a directory"):
        read_image(tmp_path)


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_header_passes_without_a_warning(tmp_path):
    (tmp_path / "phone.png").write_bytes(png_header(16_384, 12_288))
    with open_image(tmp_path / "phone.png") as image:
        assert image.size == (16_384, 12_288)


def test_heic_without_the_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(InputError, match=r"pip install .*\[heic\]"):
        read_image(tmp_path / "a.heic")


def test_none_hints_at_imread():
    with pytest.raises(InputError, match="imread"):
        load_pixels(None)
