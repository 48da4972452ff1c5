"""The options of the flows on pictures and pipelines."""

import os
from collections.abc import Sequence
from typing import Any, TypeAlias, get_args

from worthit.errors import InputError
from worthit.ocr import PictureKind, ScoringProtocol
from worthit_flows.options import shared
from worthit_flows.options.declaring import REQUIRED, FlowOptions, argument, option

PathLike: TypeAlias = str | os.PathLike[str]

_EXAMPLES, _MOST_COPIES, _EPOCHS = (2, 20_000_000), 1000, (1, 100_000)
_COPIES = "Examples made from each labelled one."
_VALIDATION = "The share of the images to hold out, or other labelled images."
_FONTS = option(None, "DIR", "Render with the fonts in this folder. By default, all at hand.")


class CeilingOptions(FlowOptions):
    """Find which stage of a pipeline deserves the work.

    Scores the pipeline on the labelled examples in DATA, then again with its first stage replaced by the right
    answers, then its first two, and so on.
    """

    data: Any = argument()
    pipeline: Any = option(REQUIRED, "SPEC", "A pipeline plugin, such as classic or ppocr.")
    sample: int | None = shared.SAMPLE_EXAMPLES
    seed: int = shared.SEED


class OcrEvaluateOptions(FlowOptions):
    """Score a pipeline on labelled images.

    DATA is a JSON Lines file, or an ICDAR 2003, ICDAR 2013, SROIE or IIIT5K folder; see docs/ocr.md.
    """

    data: PathLike = argument()
    pipeline: Any = option(
        None, "SPEC", "By default ppocr once its extra and models are there, and else classic."
    )
    protocol: ScoringProtocol | None = option(
        None,
        None,
        "Score every word and character, or only what ICDAR does. By default, icdar for the public sets' formats.",
        choices=get_args(ScoringProtocol),
    )
    sample: int | None = shared.SAMPLE_EXAMPLES
    seed: int = shared.SEED


class OcrSynthOptions(FlowOptions):
    """Render labelled pictures of text.

    Writes images, their words, character splits and outlines, and a contact sheet.
    """

    output: PathLike = option("synthetic", "DIR", "A new folder to write.", positional=True)
    kind: PictureKind = option("scenes", None, "What each picture shows.", choices=get_args(PictureKind))
    count: int | None = option(
        None, "N", "How many pictures. By default 50 scenes, or 1000.", between=(1, 10**6)
    )
    fonts: PathLike | None = _FONTS
    pipeline: Any = option("classic", "SPEC", "The pipeline that renders them.")
    seed: int = shared.SEED


class AugmentationOptions(FlowOptions):
    copies: int = option(16, "N", _COPIES, between=(1, _MOST_COPIES))
    distortion: Any = option(
        (), "SPEC", "Such as blur:radius=2, or none. Repeatable. By default, all.", multiple=True
    )


class OcrMultiplyOptions(AugmentationOptions):
    """Make distorted copies of labelled words."""

    data: PathLike = argument()
    output: PathLike = option("multiplied", "DIR", "A new folder to write.")
    seed: int = shared.SEED


class NetworkOptions(FlowOptions):
    pipeline: Any = option("classic", "SPEC", "Such as classic:model=NAME, to start from those weights.")
    optimizer: Any = option(None, "SPEC", "Any optimizer plugin. By default, adam with a falling step size.")
    epochs: int | None = option(None, None, "Passes over the examples.", between=_EPOCHS)
    fonts: PathLike | None = _FONTS
    seed: int = shared.SEED

    @property
    def font_folder(self) -> str | None:
        return str(self.fonts) if self.fonts else None


class TuningOptions(NetworkOptions, AugmentationOptions):
    """For training on augmented copies of labelled images."""


class OcrTrainOptions(TuningOptions):
    """Train the classic pipeline, or fine-tune it on labelled photos.

    Without DATA it learns from rendered text alone. An interrupted run goes on when it is started again.
    """

    data: PathLike | None = argument(None)
    name: str | None = shared.NAME
    output: PathLike | None = option(None, "DIR", "Write the weights into this folder.")
    part: str | Sequence[str] = option(
        (), "PART", "Train only the reader, or only the detector.", multiple=True
    )
    tune: bool = option(False, None, "Without DATA, go on from the pipeline's weights, as for new fonts.")
    words: int | None = option(
        None, "N", "Words to render for the reader. By default 60000.", between=_EXAMPLES
    )
    scenes: int | None = option(
        None, "N", "Scenes to render for the detector. By default 6000.", between=_EXAMPLES
    )
    renders: PathLike | None = option(
        None, "DIR", "Keep the rendered rows here, and reuse those that are there."
    )
    validation: float | PathLike = option(0.2, "FRACTION|DATA", _VALIDATION)
    executor: Any = shared.EXECUTOR

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.name and not self.output:
            raise InputError(
                "Say where the weights go: --name NAME registers them, and --output FOLDER writes them."
            )
        if self.data is not None and (self.words or self.scenes):
            unit = "words" if self.words else "scenes"
            raise InputError(
                f"--{unit} counts rendered examples, and with labelled data they follow from --copies."
            )


class OcrCompareDistortionsOptions(TuningOptions):
    """Measure which distortions help on your labelled images."""

    data: PathLike = argument()
    copies: int = option(16, "N", _COPIES, between=(2, _MOST_COPIES))
    validation: float | PathLike = option(0.3, "FRACTION|DATA", _VALIDATION)


class OcrLearningCurveOptions(shared.CurveOptions, NetworkOptions):
    """Learn whether more synthesis would help on your labelled images."""

    data: PathLike = argument()
    # All of their rows are held in memory: at the limit, about 2 GB.
    words: int = option(12_000, "N", "The most words to render and train on.", between=(100, 500_000))
    epochs: int = option(2, None, "Passes over the examples.", between=_EPOCHS)
