"""PP-OCR's two networks behind plain calls on RGB arrays."""

import os
import string
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from worthit import InputError
from worthit_plugins.ocr.ppocr.model_files import locate

STRIP_HEIGHT = 48

# Widely spaced Latin letters and digits are sometimes read as their full-width forms.
_NARROW = {ord(each) + 0xFEE0: each for each in string.ascii_letters + string.digits}

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1)
_IMAGENET_SPREAD = np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1)


class Detector:
    """An image whose sides are multiples of 32 → the probability that each pixel is in the core of a line."""

    def __init__(self, file: Path) -> None:
        self._session = _open(file, dimensions=4, threads=0)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return _run(self._session, (_planes(image) - _IMAGENET_MEAN) / _IMAGENET_SPREAD)[0]


class Recogniser:
    """A strip 48 pixels high → for each step along it, the probability of each of `alphabet`.

    The first of those is CTC's blank, and the last is the space.
    """

    def __init__(self, file: Path) -> None:
        # Strips are too small to share out; several are read at once instead.
        self._session = _open(file, dimensions=3, threads=1)
        self.alphabet = ["", *(each.translate(_NARROW) for each in _characters(file, self._session)), " "]
        classes = self(np.zeros((STRIP_HEIGHT, STRIP_HEIGHT, 3), np.uint8)).shape[1]
        if classes != len(self.alphabet):
            raise InputError(
                f"{file} knows {classes - 2:,} characters, but the list beside it has {len(self.alphabet) - 2:,}. "
                "Use the inference.yml that came with the model."
            )

    def __call__(self, strip: np.ndarray) -> np.ndarray:
        return _run(self._session, 2 * _planes(strip) - 1)


def detector(models: str | None) -> Detector:
    return _loaded(Detector, locate(models, "det"))


def recogniser(models: str | None) -> Recogniser:
    return _loaded(Recogniser, locate(models, "rec"))


@cache
def _loaded(network: Any, file: Path) -> Any:
    return network(file)


def _open(file: Path, dimensions: int, threads: int) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Every input has another shape, and idle threads must leave the cores to other images.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # The runtime's errors have no common base.
        raise InputError(f"Cannot load {file}; delete it and get it again. {str(error).strip()}") from error
    if len(session.get_outputs()[0].shape) != dimensions:
        raise InputError(f"{file} is not the kind of PP-OCR model that its name says.")
    return session


def _planes(image: np.ndarray) -> np.ndarray:
    """Blue, green and red planes from 0 to 1."""
    return cv2.dnn.blobFromImage(image, 1 / 255, swapRB=True)[0]


def _run(session: Any, planes: np.ndarray) -> np.ndarray:
    return session.run(None, {session.get_inputs()[0].name: planes[None]})[0][0]


def _characters(file: Path, session: Any) -> list[str]:
    """From the model itself, from PaddlePaddle's settings beside it, or from a list of one character a line."""
    if embedded := session.get_modelmeta().custom_metadata_map.get("character"):
        return embedded.rstrip("\n").split("\n")
    settings = [
        each for each in (file.with_suffix(".yml"), file.with_name("inference.yml")) if each.is_file()
    ]
    lists = sorted([*file.parent.glob("*dict*.txt"), *file.parent.glob("*keys*.txt")])
    if not settings and not lists:
        raise InputError(f"{file} needs its characters beside it, in inference.yml or a *dict*.txt file.")
    import yaml

    source = (settings + lists)[0]
    try:
        text = source.read_text(encoding="utf-8-sig")
        if not settings:
            return text.rstrip("\n").split("\n")
        # The base loaders make only text, so that `1`, `~` and `=` stay characters.
        return yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))["PostProcess"]["character_dict"]
    except (OSError, UnicodeError, yaml.YAMLError, KeyError, TypeError) as error:
        raise InputError(f"{source} does not list the characters of {file.name}: {error!r:.200}.") from error
