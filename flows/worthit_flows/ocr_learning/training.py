"""The flow that trains an OCR pipeline's classifiers: from fonts, or on from its weights with labelled photos."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from worthit import registry
from worthit.errors import InputError
from worthit.ocr import ChunkSource, Distortion, Labels, OcrClassifier, OcrWeights, choose_distortions
from worthit.training import Checkpoint
from worthit_flows.ocr_learning import inputs, rows
from worthit_flows.ocr_learning.inputs import PathLike
from worthit_flows.ocr_learning.judging import Trained, judge_weights
from worthit_flows.ocr_learning.pictures import write_rendered
from worthit_flows.ocr_learning.teaching import Taught, teach, tuning_epochs
from worthit_flows.runtime import current, flow, task

_MOST_EXAMPLES = 20_000_000
_EPOCHS = 3
_JUDGING_SCENES = 12


@dataclass(frozen=True)
class Course:
    """What all parts are trained with. `start` is None when they start from nothing."""

    labels: Sequence[Labels]
    held_out: Sequence[Labels]
    start: OcrWeights | None
    distortions: Sequence[Distortion]
    copies: int
    counts: dict[str, int | None]
    fonts: str | None
    renders: Path
    scratch: Path
    epochs: int | None
    executor: Any
    seed: int
    checkpoints: list[Checkpoint] = field(default_factory=list)


@flow("ocr-train")
def ocr_train(
    data: PathLike | None = None,
    *,
    name: str | None = None,
    output: PathLike | None = None,
    pipeline: Any = "classic",
    part: str | Sequence[str] = (),
    tune: bool = False,
    optimizer: Any = None,
    executor: Any = None,
    epochs: int | None = None,
    words: int | None = None,
    scenes: int | None = None,
    fonts: PathLike | None = None,
    renders: PathLike | None = None,
    copies: int = 16,
    distortion: Any = (),
    validation: float | PathLike = 0.2,
    seed: int = 0,
) -> Trained:
    """Trains from nothing on rendered text; with `data` or `tune`, goes on from the pipeline's weights."""
    _check(data, name, output, {"words": words, "scenes": scenes}, copies, epochs)
    plugin, tune = inputs.trainable(pipeline), tune or data is not None
    classifiers = {
        each: inputs.classifier_of(plugin, each) for each in inputs.listed(part) or plugin.classifiers
    }
    optimizers = {
        each: registry.create("optimizer", optimizer or (model.tuning if tune else model.training))
        for each, model in classifiers.items()
    }
    start = plugin.weights() if tune or len(classifiers) < len(plugin.classifiers) else None
    labels, held_out = inputs.split_labels(data, validation) if data is not None else ([], [])
    distortions = choose_distortions(inputs.listed(distortion)) if labels else []
    output, font_folder = output and inputs.made_folder(output), str(fonts) if fonts else None
    session = current()
    plugins = [*classifiers.values(), *optimizers.values(), *distortions]
    written = Path(output, OcrWeights.file) if output else None
    session.inputs(
        [inputs.fingerprint([*labels, *held_out])], plugins, inputs.materials(start, fonts), written
    )

    with tempfile.TemporaryDirectory(dir=session.workspace.folder("scratch")) as folder:
        course = Course(
            labels=labels,
            held_out=held_out,
            start=start if tune else None,
            distortions=distortions,
            copies=copies,
            counts={"words": words, "scenes": scenes},
            fonts=font_folder,
            renders=inputs.made_folder(renders or folder),
            scratch=Path(folder),
            epochs=epochs,
            executor=executor,
            seed=seed,
        )
        outcomes = [train_part(each, classifiers[each], optimizers[each], course) for each in classifiers]
        taught = [each for each in outcomes if each]
        weights = _weights(plugin.name, start, taught, bool(labels))
        if output:
            weights.save(Path(output))
        if not labels:
            held_out = write_rendered(plugin, "scenes", _JUDGING_SCENES, font_folder, seed, Path(folder))
        result = judge_weights(weights, start, taught, held_out, bool(labels), output)
    # Only now are the weights safe.
    for checkpoint in course.checkpoints:
        shutil.rmtree(checkpoint.path.parent, ignore_errors=True)
    return result


@task
def train_part(part: str, classifier: OcrClassifier, optimizer: Any, course: Course) -> Taught | None:
    """Makes a part's rows and trains it. None if the labels teach it nothing, as crops do a detector."""
    initial = course.start.parts[part] if course.start else None
    if course.labels and initial is not None:
        multiplying = course.distortions, course.copies, course.fonts, course.seed
        chunks = rows.labelled_chunks(classifier, course.labels, initial, *multiplying, course.scratch)
        held_out = rows.plain_rows(classifier, course.held_out, initial)
    else:
        count = course.counts.get(classifier.unit) or classifier.enough // (5 if course.start else 1)
        chunks, held_out = rows.rendered_chunks(classifier, count, course.fonts, course.seed, course.renders)
    if not chunks:
        return None
    source = ChunkSource(chunks)
    epochs = course.epochs or (tuning_epochs(source.n_rows) if course.start else _EPOCHS)
    settings = {"epochs": epochs, "seed": course.seed, "executor": course.executor, "initial": initial}
    checkpoint = _checkpoint(classifier, optimizer, source, course, settings)
    course.checkpoints.append(checkpoint)
    return teach(part, classifier, optimizer, source, held_out, checkpoint=checkpoint, **settings)


def _check(
    data: object, name: object, output: object, counts: dict[str, int | None], copies: int, epochs: int | None
) -> None:
    if not name and not output:
        raise InputError(
            "Say where the weights go: --name NAME registers them, and --output FOLDER writes them."
        )
    for unit, count in counts.items():
        inputs.check_count(unit, count, _MOST_EXAMPLES, least=2)
        if count and data is not None:
            raise InputError(
                f"--{unit} counts rendered examples, and with labelled data they follow from --copies."
            )
    inputs.check_count("copies", copies, inputs.MOST_COPIES)
    inputs.check_count("epochs", epochs, 100_000)


def _checkpoint(
    classifier: OcrClassifier, optimizer: Any, source: ChunkSource, course: Course, settings: dict[str, Any]
) -> Checkpoint:
    """Named by all that decides the result, so that only the same training goes on from it."""
    plugins = [
        (registry.spec_of(each), registry.describe(each).code_hash) for each in (classifier, optimizer)
    ]
    given = inputs.fingerprint([*course.labels, *course.held_out])
    digest = hashlib.sha256(
        json.dumps([plugins, given, source.n_rows, settings["epochs"], course.seed]).encode()
    )
    for array in (source.shards()[0].load().X, settings["initial"]):
        digest.update(b"" if array is None else np.ascontiguousarray(array).tobytes())
    return Checkpoint(
        current().workspace.folder("checkpoints", f"ocr-{digest.hexdigest()[:32]}") / "state.npz"
    )


def _weights(pipeline: str, start: OcrWeights | None, taught: Sequence[Taught], labelled: bool) -> OcrWeights:
    if not taught:
        raise InputError("These labels teach that part nothing: a detector needs whole photos with boxes.")
    origin = {
        each.part: {
            "data": "labelled and rendered" if labelled else "rendered",
            "rows": each.rows,
            "epochs": each.epochs,
            "optimizer": each.optimizer,
            "validation_loss": each.validation_loss,
        }
        for each in taught
    }
    parts = {each.part: each.parameters for each in taught}
    return OcrWeights(
        pipeline,
        {**start.parts, **parts} if start else parts,
        {**start.origin, **origin} if start else origin,
    )
