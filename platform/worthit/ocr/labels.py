"""Finds and reads ground truth, and writes worthit's own JSON Lines format (see docs/ocr.md)."""

import json
import math
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from worthit.ceiling import read_records
from worthit.errors import InputError, unknown
from worthit.ocr import public_sets
from worthit.ocr.page import Labels, ScoringProtocol, Word
from worthit.storage import replacing

VERSION = 1
PROTOCOLS = get_args(ScoringProtocol)


def read_labels(path: str | os.PathLike[str], protocol: ScoringProtocol | None = None) -> list[Labels]:
    """From a file of labels or a folder that holds one: JSON Lines, ICDAR 2003 or 2013, SROIE or IIIT5K.

    Unless a protocol is given, the public sets' formats are scored by theirs, which is `icdar`.
    """
    if protocol and protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    path = Path(path)
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    try:
        labels = _read_folder(path) if path.is_dir() else _read_file(path)
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the labels in {path}: {error}.") from error
    if not labels:
        raise InputError(
            f"Found no labels in {path}. Expected a .jsonl file, an ICDAR 2003 folder with words.xml, "
            "or an ICDAR 2013 folder with gt_*.txt files and their images."
        )
    missing = [each.image for each in labels if not each.image.is_file()]
    if missing:
        raise InputError(
            f"{len(missing):,} of the {len(labels):,} images labelled in {path} are missing, such as {missing[0]}."
        )
    return _under(protocol, labels) if protocol else labels


def write_labels(path: str | Path, labels: Iterable[Labels]) -> None:
    """Writes JSON Lines, with each image's path relative to the file."""
    path = Path(path)
    with replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(_record(each, path.parent), ensure_ascii=False) + "\n" for each in labels)


def _read_folder(folder: Path) -> list[Labels]:
    own = sorted(folder.glob("[!.]*.jsonl"))
    if len(own) > 1:
        raise InputError(f"{folder} has several label files; name one of: {', '.join(map(str, own))}.")
    files = own or [file for name in public_sets.INDEX_FILES for file in sorted(folder.glob(name))]
    return _read_file(files[0]) if files else _under("icdar", public_sets.read_box_files(folder))


def _read_file(path: Path) -> list[Labels]:
    readers = {
        ".xml": public_sets.read_icdar2003,
        ".mat": public_sets.read_iiit5k,
        ".txt": public_sets.read_crops,
    }
    if reader := readers.get(path.suffix.lower()):
        return _under("icdar", reader(path))
    return list(read_records(path, lambda row: replace(_labels(row, path.parent), protocol=_protocol(row))))


def _under(protocol: ScoringProtocol, labels: list[Labels]) -> list[Labels]:
    return [replace(each, protocol=protocol) for each in labels]


def _protocol(record: dict[str, Any]) -> ScoringProtocol:
    if (protocol := record.get("protocol", "full")) not in PROTOCOLS:
        raise ValueError(f"protocol must be {' or '.join(PROTOCOLS)}, but got {protocol!r}")
    return protocol


def _labels(record: dict[str, Any], folder: Path) -> Labels:
    if record.get("version", VERSION) != VERSION:
        raise ValueError(
            f"the format is version {record['version']}, and this worthit reads version {VERSION}"
        )
    image = folder / _typed(record["image"], str, "image").replace("\\", "/")
    if _typed(record.get("cropped", False), bool, "cropped"):
        return Labels.of_crop(image, _typed(record["text"], str, "text"), _splits(record))
    if "words" not in record and "text" in record:
        return Labels(image, measure="text", text=_typed(record["text"], str, "text"))
    key = "lines" if "lines" in record else "words"
    words = tuple(_word(_typed(word, dict, f"each of the {key}")) for word in _typed(record[key], list, key))
    return Labels(image, words, "text" if key == "lines" else "scene")


def _word(record: dict[str, Any]) -> Word:
    box = _numbers(record["box"], "box")
    if len(box) != 4 or box[0] >= box[2] or box[1] >= box[3]:
        raise ValueError(f"a box is [x0, y0, x1, y1] with x0 < x1 and y0 < y1, but got {record['box']}")
    return Word(box, _typed(record["text"], str, "text"), splits=_splits(record))


def _splits(record: dict[str, Any]) -> tuple[float, ...] | None:
    if record.get("splits") is None:
        return None
    splits, text = _numbers(record["splits"], "splits"), record["text"]
    if len(splits) != len(text) + 1 or list(splits) != sorted(splits):
        raise ValueError(
            f"{text!r} needs {len(text) + 1} rising splits, ends included, but got {record['splits']}"
        )
    return splits


def _numbers(values: Any, what: str) -> tuple[float, ...]:
    if not all(
        isinstance(value, int | float) and math.isfinite(value) for value in _typed(values, list, what)
    ):
        raise ValueError(f"{what} must hold numbers, but got {values}")
    return tuple(map(float, values))


def _typed(value: Any, kind: type, what: str) -> Any:
    if not isinstance(value, kind):
        expected = {dict: "an object", list: "a list", str: "text in quotes", bool: "true or false"}[kind]
        raise TypeError(f"{what} must be {expected}, but got {json.dumps(value)[:60]}")
    return value


def _record(labels: Labels, folder: Path) -> dict[str, Any]:
    # No relative path leads to another drive.
    image = Path(labels.image).absolute()
    if image.drive == folder.absolute().drive:
        image = Path(os.path.relpath(image, folder))
    record = {"version": VERSION, "image": image.as_posix()}
    record |= {"protocol": labels.protocol} if labels.protocol != "full" else {}
    words = [_word_record(word) for word in labels.words]
    if labels.measure == "cropped":
        splits = {"splits": words[0]["splits"]} if words and "splits" in words[0] else {}
        return record | {"cropped": True, "text": labels.text} | splits
    if labels.measure == "scene":
        return record | {"words": words}
    return record | ({"lines": words} if words else {"text": labels.text})


def _word_record(word: Word) -> dict[str, Any]:
    record: dict[str, Any] = {"text": word.text, "box": [round(float(edge), 2) for edge in word.box]}
    return record | ({"splits": [round(float(x), 2) for x in word.splits]} if word.splits else {})
