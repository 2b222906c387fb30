"""Every kind of image file gives the picture that a viewer shows."""

import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

from zslkit.own_data.images import image_files, pictures

GREY = np.kron(np.arange(6).reshape(2, 3) * 51, np.ones((16, 16))).astype(np.uint8)
RAMP = np.arange(64 * 64).reshape(64, 64) // 16  # from 0 to 255


def read(name):
    return np.asarray(pictures.read(Path(name)))


def test_every_format_gives_the_upright_picture():
    import pillow_heif

    upright, exif = Image.fromarray(GREY), Image.Exif()
    exif[0x0112] = 6
    for name in ("turned.jpg", "turned.tif", "turned.png"):
        upright.rotate(90, expand=True).save(
            name, exif=exif, **{"quality": 100} if "j" in name else {}
        )
    upright.convert("CMYK").save("cmyk.jpg", quality=100)
    upright.convert("P").save("palette.gif")
    pillow_heif.from_pillow(upright).save("phone.heic", quality=-1)
    Image.fromarray(GREY.astype(np.uint16) * 257).save("deep.png")
    Image.fromarray(np.dstack([0 * GREY] * 3 + [255 - GREY])).save("clear.png")
    listed = image_files.listed(Path())
    assert len(listed) == 8
    for name in listed:
        np.testing.assert_allclose(read(name), np.dstack([GREY] * 3), atol=3, err_msg=name)


@pytest.mark.parametrize(
    ("dtype", "white"),
    [
        ("f4", 1),
        ("f4", 255),
        ("f4", 0.001),
        ("i4", 2**31 - 1),
        ("i4", 255),
        ("u2", 4095),
        ("u2", 1023),
    ],
)
def test_a_deep_image_gives_the_picture_of_its_8_bit_original(dtype, white):
    Image.fromarray((RAMP / 255 * white).astype(dtype)).save("deep.tif")
    np.testing.assert_allclose(read("deep.tif")[..., 0], RAMP, atol=1)


@pytest.mark.parametrize(
    ("dtype", "white", "odd", "count"),
    [("u2", 4095, 65535, 1), ("f4", 1, -9999, 40), ("f4", 1, 3e38, 40), ("f4", 1, np.nan, 40)],
)
def test_a_hot_pixel_or_a_no_data_value_leaves_the_rest_as_it_is(dtype, white, odd, count):
    values = (RAMP / 255 * white).astype(dtype)
    values[30, :count] = odd
    Image.fromarray(values).save("odd.tif")
    others = np.arange(64) != 30
    np.testing.assert_allclose(read("odd.tif")[others, :, 0], RAMP[others], atol=1)


def test_a_deep_tiff_in_which_white_is_zero_is_not_inverted():
    Image.fromarray(((255 - RAMP) * 257).astype("u2")).save("plain.tif")
    black_is_zero, white_is_zero = (struct.pack("<HHII", 262, 3, 1, value) for value in (1, 0))
    Path("scan.tif").write_bytes(
        Path("plain.tif").read_bytes().replace(black_is_zero, white_is_zero)
    )
    np.testing.assert_allclose(read("scan.tif")[..., 0], RAMP, atol=1)


@pytest.mark.parametrize("ink", [0, 255])
def test_artwork_on_transparency_gets_a_ground_that_it_shows_on(ink):
    icon = Image.new("RGBA", (40, 40), (ink, ink, ink, 0))
    icon.paste((ink, ink, ink, 255), (10, 10, 30, 30))
    icon.save("icon.png")
    assert (read("icon.png")[20, 20, 0], read("icon.png")[0, 0, 0]) == (ink, 255 - ink)


def test_a_colour_profile_is_applied():
    """This one is sRGB with red and blue swapped."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    Image.new("RGB", (8, 8), (200, 0, 0)).save("tagged.png", icc_profile=swapped)
    np.testing.assert_allclose(read("tagged.png")[0, 0], [0, 0, 200], atol=2)


def png_that_claims(width, height):
    Image.new("L", (1, 1)).save("claim.png")
    content = bytearray(Path("claim.png").read_bytes())
    content[16:24] = struct.pack(">II", width, height)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("claim.png").write_bytes(content)
    return "claim.png"


@pytest.mark.parametrize(
    ("size", "message"), [((1, 50_000), "200 to 1"), ((20_000, 20_000), "210 megapixels")]
)
def test_an_image_past_a_limit_is_refused_by_its_header(size, message):
    with pytest.raises(ValueError, match=message):
        read(png_that_claims(*size))


def test_a_pipe_is_refused_without_waiting_for_it():
    os.mkfifo("pipe.jpg")
    with pytest.raises(ValueError, match="not a regular file"):
        read("pipe.jpg")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on memory")
def test_a_photograph_of_200_megapixels_is_read_in_less_memory_than_its_pixels_take():
    Image.new("L", (16_320, 12_240), 90).save("large.jpg")
    script = """
import pathlib, resource, psutil
from zslkit.own_data.images import pictures
pictures.thumbnail(pathlib.Path("small.jpg"), 8)
limit = psutil.Process().memory_info().vms + 190 * 10**6
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
print(pictures.read(pathlib.Path("large.jpg")).getpixel((0, 0)))
"""
    Image.new("L", (8, 8)).save("small.jpg")
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert done.stdout == "(90, 90, 90)\n", done.stderr
