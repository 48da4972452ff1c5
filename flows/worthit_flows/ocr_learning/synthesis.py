"""The flows that make artificial data: from fonts, and from labelled examples."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from worthit.arguments import one_or_many
from worthit.ocr import Distortion, Labels, choose_distortions, copy_of, crops_of, write_labels
from worthit_flows.ocr_learning import inputs, pictures
from worthit_flows.ocr_learning.pictures import Pictures
from worthit_flows.options import OcrMultiplyOptions, OcrSynthOptions, flow_for
from worthit_flows.runtime import current, progress, task

render = task(pictures.write_rendered)
publish = task(pictures.publish_pictures)


@flow_for(OcrSynthOptions)
def ocr_synth(options: OcrSynthOptions) -> Pictures:
    """Renders characters, words or scenes into a new folder, with their ground truth."""
    renderer = inputs.trainable(options.pipeline)
    output = options.output
    kind = options.kind
    fonts = options.fonts
    current().inputs([], [renderer], inputs.start_fingerprint(None, fonts), Path(output, pictures.LABELS))
    with pictures.new_folder(output) as folder:
        count = options.count or (50 if kind == "scenes" else 1000)
        labels = render(renderer, kind, count, str(fonts) if fonts else None, options.seed, folder)
        return publish(f"Artificial {kind}", labels, folder, output)


@flow_for(OcrMultiplyOptions)
def ocr_multiply(options: OcrMultiplyOptions) -> Pictures:
    """Writes `copies` pictures of each labelled word: itself, and the rest distorted."""
    labels, output = inputs.placed_labels(options.data), options.output
    distortions = choose_distortions(one_or_many(options.distortion))
    current().inputs([inputs.fingerprint(labels)], distortions, output=Path(output, pictures.LABELS))
    with pictures.new_folder(output) as folder:
        written = augment(labels, distortions, options.copies, options.seed, folder)
        return publish("Augmented examples", written, folder, output)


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
