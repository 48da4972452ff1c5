"""The flows that make artificial data: from fonts, and from labelled examples."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np

from worthit.arguments import one_or_many
from worthit.errors import unknown
from worthit.ocr import Distortion, Labels, PictureKind, choose_distortions, copy_of, crops_of, write_labels
from worthit_flows.ocr_learning import inputs, pictures
from worthit_flows.ocr_learning.inputs import PathLike
from worthit_flows.ocr_learning.pictures import Pictures
from worthit_flows.runtime import current, flow, progress, task

_MOST_PICTURES = 1_000_000

render = task(pictures.write_rendered)
publish = task(pictures.publish_pictures)


@flow("ocr-synth")
def ocr_synth(
    output: PathLike = "synthetic",
    *,
    kind: PictureKind = "scenes",
    count: int | None = None,
    fonts: PathLike | None = None,
    pipeline: Any = "classic",
    seed: int = 0,
) -> Pictures:
    """Renders characters, words or scenes into a new folder, with their ground truth."""
    if kind not in get_args(PictureKind):
        raise unknown("kind of picture", kind, get_args(PictureKind))
    inputs.check_count("count", count, _MOST_PICTURES)
    renderer = inputs.trainable(pipeline)
    current().inputs([], [renderer], inputs.start_fingerprint(None, fonts), Path(output, pictures.LABELS))
    with pictures.new_folder(output) as folder:
        count = count or (50 if kind == "scenes" else 1000)
        labels = render(renderer, kind, count, str(fonts) if fonts else None, seed, folder)
        return publish(f"Artificial {kind}", labels, folder, output)


@flow("ocr-multiply")
def ocr_multiply(
    data: PathLike, *, output: PathLike = "multiplied", copies: int = 16, distortion: Any = (), seed: int = 0
) -> Pictures:
    """Writes `copies` pictures of each labelled word: itself, and the rest distorted."""
    inputs.check_count("copies", copies, inputs.MOST_COPIES)
    labels, distortions = inputs.placed_labels(data), choose_distortions(one_or_many(distortion))
    current().inputs([inputs.fingerprint(labels)], distortions, output=Path(output, pictures.LABELS))
    with pictures.new_folder(output) as folder:
        return publish(
            "Augmented examples", augment(labels, distortions, copies, seed, folder), folder, output
        )


@task
def augment(
    labels: Sequence[Labels], distortions: Sequence[Distortion], copies: int, seed: int, folder: Path
) -> list[Labels]:
    """Cuts out each word, and writes its copies."""
    rng = np.random.default_rng(seed)
    written: list[Labels] = []
    with progress("Augmenting", sum(len(each.words) for each in labels)) as bar:
        for crop in crops_of(labels):
            for number in range(copies):
                path = pictures.save_picture(
                    folder, len(written), copy_of(crop, number, distortions, rng).image
                )
                written.append(Labels.of_crop(path, crop.text, crop.splits))
            bar.advance()
    write_labels(folder / pictures.LABELS, written)
    return written
