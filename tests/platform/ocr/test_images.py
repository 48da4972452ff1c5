import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from support.pictures import written
from worthit import InputError
from worthit.ocr import find_images, load_image

PLAIN = written("Fresh bread")
GREY = np.asarray(PLAIN.convert("L"))

# The product's HEIC library only decodes, so its sibling writes the files.
Image.register_save("HEIF", pillow_heif.as_plugin._save_heif)


def assert_plain(path, expected=GREY):
    image = load_image(path)
    assert (image.shape, image.dtype) == ((*expected.shape, 3), np.uint8)
    assert np.abs(image.mean(axis=2) - expected).mean() < 1.5


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("straße 照片.png", PLAIN),
        ("palette.gif", PLAIN.convert("P")),
        ("print.jpg", PLAIN.convert("CMYK")),
        ("print.tif", PLAIN.convert("CMYK")),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("twelve-bit.tif", Image.fromarray(GREY.astype(np.uint16) * 16)),
        ("float.tif", Image.fromarray(GREY.astype(np.float32) / 255)),
        ("fax.tif", PLAIN.convert("1", dither=Image.Dither.NONE)),
        ("phone.heic", PLAIN),
        ("web.webp", PLAIN),
        ("clear.png", written("Fresh bread", ground=(0, 0, 0, 0), mode="RGBA")),
        ("clear-grey.png", written("Fresh bread", ground=(0, 0), mode="LA")),
    ],
)
def test_every_kind_of_file_is_the_plain_picture(tmp_path, name, picture):
    picture.save(tmp_path / name)
    assert_plain(tmp_path / name)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "heic"])
@pytest.mark.parametrize(
    ("orientation", "stored"), [(3, "ROTATE_180"), (6, "ROTATE_90"), (2, "FLIP_LEFT_RIGHT")]
)
def test_exif_rotation_is_applied_once(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    PLAIN.transpose(Image.Transpose[stored]).save(tmp_path / f"a.{suffix}", exif=exif.tobytes())
    assert_plain(tmp_path / f"a.{suffix}")


def test_white_text_on_nothing_stays_visible_also_beside_black_text(tmp_path):
    picture = written("Fresh bread", ink="white", ground=(255, 255, 255, 0), mode="RGBA")
    picture.save(tmp_path / "a.png")
    assert_plain(tmp_path / "a.png", 255 - GREY)
    picture.alpha_composite(written("daily", at=(24, 90), ground=(0, 0, 0, 0), mode="RGBA"))
    picture.save(tmp_path / "a.png")
    image = load_image(tmp_path / "a.png")
    assert min(np.ptp(image[:80]), np.ptp(image[80:])) > 120


def claiming(width, height):
    """A PNG of a few bytes whose header claims this size."""
    file = io.BytesIO()
    Image.new("L", (8, 8)).save(file, "PNG")
    png = file.getvalue()
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def encoded(kind, **options):
    file = io.BytesIO()
    PLAIN.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an image"),
        (b"%PDF-1.7", "not an image"),
        (encoded("JPEG")[:1500], "damaged"),
        (claiming(12_000, 12_000), "120 megapixels"),
        (claiming(90_000, 90_000), "120 megapixels"),
        (claiming(5_000, 1), "too thin"),
        (claiming(10, 60_000), "too thin"),
        (encoded("TIFF", save_all=True, append_images=[PLAIN]), "several pages"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.png.*{cause}"):
        load_image(tmp_path / "bad.png")


FILES = [encoded(kind) for kind in ("PNG", "JPEG", "GIF", "TIFF", "WEBP", "BMP")]


@pytest.mark.filterwarnings("ignore")
@settings(derandomize=True, max_examples=120, deadline=None)
@given(st.sampled_from(FILES), st.integers(0, 200), st.binary(min_size=1, max_size=4))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, content, place, junk):
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content[:place] + junk + content[place + len(junk) :])
    try:
        shape = load_image(path).shape[2:]
    except InputError:
        shape = (3,)
    assert shape == (3,)


def test_folders_give_their_images_in_the_order_of_their_numbers(tmp_path):
    names = [
        "b/page2.JPG",
        "b/page10.jpg",
        "c.heic",
        "notes.txt",
        ".hidden/a.png",
        "._c.png",
        "c.annotated.png",
    ]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_images([tmp_path]) == [tmp_path / name for name in names[:3]]
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no images"):
        find_images([tmp_path / "empty"])
