"""The label formats of public data sets."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from worthit.errors import InputError
from worthit.ocr.images import find_images
from worthit.ocr.page import Labels, Word

# A folder is read through the first of these that it has. segmentation.xml is words.xml with character splits.
INDEX_FILES = (
    "segmentation.xml",
    "words.xml",
    "*/segmentation.xml",
    "*/words.xml",
    "*CharBound.mat",
    "gt.txt",
)

_QUOTED = r'"(.*)"\s*'
_WORD_LINE = re.compile(r"\s*(-?\d+)[,\s]+" * 4 + _QUOTED)
_OUTLINE_LINE = re.compile(r"\s*(-?\d+)\s*," * 8 + "(.*)")
_CROP_LINE = re.compile(rf"(.+?),\s*{_QUOTED}")


def read_icdar2003(path: Path) -> list[Labels]:
    """An XML file of `image` elements, each with its `taggedRectangle`s."""
    try:
        return [
            Labels(
                path.parent / image.findtext("imageName", "").strip(),
                tuple(map(_tagged_word, image.iter("taggedRectangle"))),
            )
            for image in ElementTree.parse(path).getroot().iter("image")
        ]
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not an ICDAR 2003 file of words: {error}.") from error


def read_box_files(folder: Path) -> list[Labels]:
    """One text file an image: ICDAR 2013's `left, top, right, bottom, "word"`, or SROIE's outlines of lines."""
    files = [file for file in sorted(folder.rglob("[!.]*")) if file.suffix in (".txt", ".csv")]
    if not files:
        return []
    images: dict[str, list[Path]] = {}
    for image in find_images([folder]):
        images.setdefault(image.stem, []).append(image)
    labels = []
    for file in files:
        stem = file.stem.removeprefix("gt_")
        if len(images.get(stem, ())) > 1:
            raise InputError(f"{file} could be the labels of any of: {', '.join(map(str, images[stem]))}.")
        if stem in images:
            labels.append(_box_file(file, images[stem][0]))
        elif stem != file.stem:
            raise InputError(f"There is no image named {stem} under {folder} for {file}.")
    return labels


def read_crops(path: Path) -> list[Labels]:
    """ICDAR 2013's list of cropped words: `word_1.png, "text"`."""
    return [
        Labels.of_crop(path.parent / line[1], _unescaped(line[2]))
        for line in _lines(path, 'word_1.png, "text"', _CROP_LINE)
    ]


def read_iiit5k(path: Path) -> list[Labels]:
    """A MATLAB file of character boxes. The folder may hold only some of the crops that it lists."""
    from scipy.io import loadmat, matlab

    try:
        crops = loadmat(path, simplify_cells=True)[path.stem]
        return [
            Labels.of_crop(
                image, crop["chars"], _between(crop["charBB"].reshape(-1, 4).tolist(), crop["chars"])
            )
            for crop in crops
            if (image := path.parent / crop["ImgName"]).is_file()
        ]
    except (KeyError, IndexError, ValueError, matlab.MatReadError) as error:
        raise InputError(f"{path} is not an IIIT5K file of character boxes: {error}.") from error


def _tagged_word(rectangle: ElementTree.Element) -> Word:
    x, y, width, height = (float(rectangle.attrib[name]) for name in ("x", "y", "width", "height"))
    text = rectangle.findtext("tag")
    if text is None:
        raise ValueError("it has boxes without their text")
    inner = sorted(x + float(offset.text or "") for offset in rectangle.iter("xOff"))
    splits = (x, *inner, x + width) if len(inner) == len(text) - 1 else None
    return Word((x, y, x + width, y + height), text, splits=splits)


def _box_file(path: Path, image: Path) -> Labels:
    lines = list(_lines(path, 'left, top, right, bottom, "text"', _WORD_LINE, _OUTLINE_LINE))
    words = []
    for line in lines:
        *numbers, text = line.groups()
        xs, ys = [float(x) for x in numbers[::2]], [float(y) for y in numbers[1::2]]
        words.append(Word((min(xs), min(ys), max(xs), max(ys)), _unescaped(text)))
    return Labels(image, tuple(words), "text" if any(line.re is _OUTLINE_LINE for line in lines) else "scene")


def _lines(path: Path, form: str, *patterns: re.Pattern[str]) -> Iterator[re.Match[str]]:
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        match = next(filter(None, (pattern.fullmatch(line) for pattern in patterns)), None)
        if match:
            yield match
        elif line.strip():
            raise InputError(f"{path}, line {number}: expected {form}, but got {line[:60]!r}.")


def _unescaped(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text)


def _between(boxes: list[list[float]], text: str) -> tuple[float, ...] | None:
    """Character boundaries from boxes of x, y, width and height, whose pixels count from 1."""
    if len(boxes) != len(text):
        return None
    lefts, rights = [box[0] - 1 for box in boxes], [box[0] - 1 + box[2] for box in boxes]
    inner = ((right + left) / 2 for right, left in zip(rights, lefts[1:], strict=False))
    return tuple(sorted((lefts[0], *inner, rights[-1])))
