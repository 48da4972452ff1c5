"""Opens any common image file as the upright RGB picture that a person sees."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from worthit.errors import InputError

MAX_PIXELS = 120_000_000
MIN_SIDE = 5
MAX_ASPECT = 200

# Pillow hands some other formats, such as EPS, to outside programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "HEIF", "AVIF", "PPM", "JPEG2000")

register_heif_opener()


def load_image(path: str | Path) -> np.ndarray:
    """A read-only array of height × width × 3 bytes. EXIF rotation is applied, and transparency is filled."""
    too_large = InputError(f"{path} is too large: the limit is {MAX_PIXELS // 10**6} megapixels.")
    try:
        # Pillow warns of large images and of damaged metadata; the first is checked here, the second is harmless.
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            if min(image.size) < max(MIN_SIDE, max(image.size) / MAX_ASPECT):
                raise InputError(f"{path} is too thin to hold text: {image.width} × {image.height} pixels.")
            ImageOps.exif_transpose(image, in_place=True)
            return np.asarray(_as_rgb(image))
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{path} is not an image in a known format ({', '.join(_FORMATS)}).") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or f"the file is damaged ({str(error).strip()})"
        raise InputError(f"Cannot read {path}: {cause}.") from error


def find_images(paths: Iterable[str | Path]) -> list[Path]:
    """The files given, and the images anywhere under the folders given, by name. Hidden ones are left out."""
    suffixes = {suffix for suffix, kind in Image.registered_extensions().items() if kind in _FORMATS}
    found: list[Path] = []
    for path in map(Path, paths):
        if not path.is_dir():
            found.append(path)
            continue
        inside = sorted(
            file
            for file in path.rglob("*")
            if file.suffix.lower() in suffixes
            and file.is_file()
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        )
        if not inside:
            raise InputError(f"There are no images in {path}.")
        found += inside
    return found


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _stretched(image)
    elif image.has_transparency_data:
        image = _filled(image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _stretched(image: Image.Image) -> Image.Image:
    """Deep grey in 8 bits. Pillow would clip it at 255, and cameras use anything from 10 bits to all 16."""
    levels = np.nan_to_num(np.asarray(image, np.float32))
    levels -= min(levels.min(), 0)
    return Image.fromarray((levels * (255 / (levels.max() or 1))).round().astype(np.uint8))


def _filled(image: Image.Image) -> Image.Image:
    """On white, unless what is drawn is light: white text on nothing must not vanish."""
    alpha = image.getchannel("A")
    drawn = np.array(image.convert("L").histogram(alpha.point(lambda level: 255 * (level > 32))))
    light = drawn[160:].sum() > 0.5 * drawn.sum()
    background = Image.new("RGB", image.size, "black" if light else "white")
    background.paste(image, mask=alpha)
    return background
