"""Checks and prepares what the user gave, before any slow work."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from worthit import registry
from worthit.errors import InputError
from worthit.ocr import Labels, OcrClassifier, OcrWeights, TrainablePipeline, read_labels
from worthit_flows import runtime
from worthit_flows.options.ocr import PathLike


def trainable(spec: Any) -> TrainablePipeline:
    pipeline = registry.create("pipeline", spec)
    if not isinstance(pipeline, TrainablePipeline):
        able = [
            each.name for each in registry.available("pipeline") if issubclass(each.cls, TrainablePipeline)
        ]
        raise InputError(f"The pipeline {pipeline.name!r} cannot be trained. Choose from: {', '.join(able)}.")
    return pipeline


def classifier_of(pipeline: TrainablePipeline, part: str) -> OcrClassifier:
    if part not in pipeline.classifiers:
        raise InputError(
            f"{pipeline.name} has no part {part!r}. Choose from: {', '.join(pipeline.classifiers)}."
        )
    classifier = registry.create("model", pipeline.classifiers[part])
    classifier.require_training()
    return classifier


def made_folder(path: PathLike) -> Path:
    folder = Path(path).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    if not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write into the folder {folder}.")
    return folder


def placed_labels(data: PathLike) -> list[Labels]:
    """The labels that say where their text is."""
    labels = [each for each in read_labels(Path(data)) if each.words or not each.text]
    if not any(word.text.strip() for each in labels for word in each.words):
        raise InputError(
            f"The labels in {data} give no text with a box. Label words, lines or cropped words."
        )
    return labels


def fingerprint(labels: Sequence[Labels]) -> str:
    return runtime.fingerprint(source for each in labels for source in each.sources())


def start_fingerprint(weights: OcrWeights | None, fonts: PathLike | None) -> str:
    """A hash of the starting weights and of the files in the font folder, which options only name."""
    files = sorted(Path(fonts).rglob("*.[oOtT][tT][fFcC]")) if fonts else []
    return runtime.fingerprint([*(weights.parts.values() if weights else ()), *files])
