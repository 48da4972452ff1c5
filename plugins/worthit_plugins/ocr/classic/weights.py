"""Finds the parameters of the two networks: the shipped ones, or a user's."""

from functools import cache
from pathlib import Path

from worthit import InputError
from worthit.ocr import OcrWeights
from worthit_plugins.ocr.classic.heat import DETECTOR
from worthit_plugins.ocr.classic.strips import READER

SHIPPED = Path(__file__).parent / "shipped"


def load(model: str | None) -> OcrWeights:
    weights = _shipped() if model is None else OcrWeights.named(model)
    sizes = {part: len(parameters) for part, parameters in weights.parts.items()}
    if sizes != {"detector": DETECTOR.size, "reader": READER.size}:
        raise InputError(
            f"The weights {model} do not fit the networks of the classic pipeline. Train them again."
        )
    return weights


@cache
def _shipped() -> OcrWeights:
    return OcrWeights.load(SHIPPED)
