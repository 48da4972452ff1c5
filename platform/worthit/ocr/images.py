"""Opens any common image file as the upright RGB picture that a person sees."""

import hashlib
import threading
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from pi_heif import register_heif_opener
from PIL import Image, ImageOps

from worthit.errors import InputError
from worthit.sorting import in_natural_order

MAX_PIXELS = 120_000_000
MIN_SIDE = 5
MAX_ASPECT = 200
ANNOTATED = ".annotated.png"

# Pillow hands some other formats, such as EPS, to outside programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "HEIF", "AVIF", "PPM", "JPEG2000")

_SUBFILE_TYPE = 254

# Warning filters belong to the whole process.
_warnings_lock = threading.Lock()

register_heif_opener()


def load_image(path: str | Path) -> np.ndarray:
    """A read-only array of height × width × 3 bytes. EXIF rotation is applied, and transparency is filled."""
    too_large = InputError(f"{path} is too large: the limit is {MAX_PIXELS // 10**6} megapixels.")
    try:
        # Pillow warns of large images and of damaged metadata; the first is checked here, the second is harmless.
        with _warnings_lock, warnings.catch_warnings(action="ignore"):
            image = Image.open(path, formats=_FORMATS)
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            if min(image.size) < max(MIN_SIDE, max(image.size) / MAX_ASPECT):
                raise InputError(f"{path} is too thin to hold text: {image.width} × {image.height} pixels.")
            if _has_more_pages(image):
                raise InputError(f"{path} has several pages. Save each as an image of its own.")
            ImageOps.exif_transpose(image, in_place=True)
            return _as_array(_as_rgb(image))
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{path} is not an image in a known format ({', '.join(_FORMATS)}).") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError) as error:
        cause = getattr(error, "strerror", None) or f"the file is damaged ({str(error).strip()})"
        raise InputError(f"Cannot read {path}: {cause}.") from error


def image_digest(path: str | Path) -> str:
    """Of the pixels, so that an image is known again under another name, or with other metadata."""
    return hashlib.sha256(load_image(path).data).hexdigest()[:16]


def find_images(paths: Iterable[str | Path]) -> list[Path]:
    """The files given, and the images anywhere under the folders given, with page2 before page10.

    Hidden ones are left out, and so are the annotated pictures of an earlier run.
    """
    suffixes = {suffix for suffix, kind in Image.registered_extensions().items() if kind in _FORMATS}
    found: list[Path] = []
    for path in map(Path, paths):
        if not path.is_dir():
            found.append(path)
            continue
        inside = [
            file
            for file in path.rglob("*")
            if file.suffix.lower() in suffixes
            and file.is_file()
            and not file.name.endswith(ANNOTATED)
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        if not inside:
            raise InputError(f"There are no images in {path}.")
        found += in_natural_order(inside)
    return found


def _has_more_pages(image: Any) -> bool:
    """A TIFF's further frames are pages, unless they are marked as thumbnails or masks."""
    if image.format != "TIFF" or not image.is_animated:
        return False
    image.seek(1)
    page = not image.tag_v2.get(_SUBFILE_TYPE, 0) & 0b101
    image.seek(0)
    return page


def _as_array(image: Image.Image) -> np.ndarray:
    """In bands, since Pillow would make two more copies of the whole."""
    array = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, 64):
        array[top : top + 64] = np.asarray(image.crop((0, top, image.width, min(top + 64, image.height))))
    array.flags.writeable = False
    return array


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _stretched(image)
    elif image.has_transparency_data:
        image = _filled(image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _stretched(image: Image.Image) -> Image.Image:
    """Deep grey in 8 bits. Pillow would clip it at 255, and cameras use anything from 10 bits to all 16."""
    values = np.nan_to_num(np.asarray(image, np.float32))
    values -= min(values.min(), 0)
    return Image.fromarray((values * (255 / (values.max() or 1))).round().astype(np.uint8))


def _filled(image: Image.Image) -> Image.Image:
    """On whichever of white, black and grey hides least of what is drawn: white text on nothing must not vanish."""
    alpha = image.getchannel("A")
    drawn = image.convert("L").histogram(alpha.point(lambda level: 255 * (level > 32)))
    grey = min((255, 0, 128), key=lambda level: sum(drawn[max(level - 70, 0) : level + 70]))
    background = Image.new("RGB", image.size, (grey,) * 3)
    background.paste(image, mask=alpha)
    return background
