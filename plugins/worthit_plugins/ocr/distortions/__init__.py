"""Distortions: each makes a new picture of the same text, with the characters in the same columns."""

from worthit_plugins.ocr.distortions.blur import Blur
from worthit_plugins.ocr.distortions.compression import Compression
from worthit_plugins.ocr.distortions.lighting import Lighting
from worthit_plugins.ocr.distortions.noise import SensorNoise
from worthit_plugins.ocr.distortions.warp import Warp

DISTORTIONS: list[type] = [Warp, Blur, Lighting, SensorNoise, Compression]

__all__ = ["DISTORTIONS", "Blur", "Compression", "Lighting", "SensorNoise", "Warp"]
