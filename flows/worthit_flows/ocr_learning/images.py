"""Splits labelled images into those that are trained on and those that are held out."""

import hashlib
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from worthit.data import validation_fraction
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.ocr import Labels, image_digest
from worthit_flows.ocr_learning.inputs import fingerprint, placed_labels
from worthit_flows.options.ocr import PathLike


@dataclass(frozen=True)
class LabelledImages:
    """`digests` are by path. With no `training` images, the held-out ones are rendered."""

    training: Sequence[Labels]
    held_out: Sequence[Labels]
    digests: Mapping[Path, str] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)
    findings: Sequence[Finding] = ()

    @classmethod
    def split(cls, data: PathLike, validation: float | PathLike, learned: Collection[str] = ()) -> Self:
        """No held-out image is a copy of a training one, or among those that the weights have `learned`.

        The split goes by file name, so it changes little as images are added.
        """
        labels, share = placed_labels(data), _share(validation)
        others = placed_labels(str(validation)) if share is None else []
        digests = {path: image_digest(path) for path in dict.fromkeys(x.image for x in [*labels, *others])}
        if share is None:
            seen = {*learned, *(digests[each.image] for each in labels)}
            training, held_out = labels, [each for each in others if digests[each.image] not in seen]
            wanted = len(others)
        else:
            by_name = sorted(
                digests, key=lambda path: (hashlib.sha256(os.fsencode(path.name)).digest(), path)
            )
            distinct = list(dict.fromkeys(digests[path] for path in by_name))
            wanted = min(max(round(share * len(distinct)), share > 0), len(distinct) - 1)
            chosen = set([digest for digest in distinct if digest not in learned][:wanted])
            training = [each for each in labels if digests[each.image] not in chosen]
            held_out = [each for each in labels if digests[each.image] in chosen]
        finding = Finding(
            "ocr-seen-before",
            f"Only {len(held_out):,} images are held out, not {wanted:,}, since the weights learn from the others "
            "or have already done so.",
            "Label some new images to score on.",
            {"images": len(held_out)},
        )
        sources = {Path(data).name: fingerprint([*labels, *others])}
        return cls(training, held_out, digests, sources, [finding] * (len(held_out) < wanted))


def _share(validation: float | PathLike) -> float | None:
    try:
        return validation_fraction(validation)
    except InputError:
        raise InputError(
            f"validation must be a share from 0 to below 1, or labels, but got {validation}."
        ) from None
