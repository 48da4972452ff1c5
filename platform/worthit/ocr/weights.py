"""The trained parameters of an OCR pipeline, as a stored model."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from worthit import registry
from worthit.errors import InputError
from worthit.storage import load_folder, save_folder

if TYPE_CHECKING:
    import polars as pl

    from worthit.ocr.reading import Reader

FORMAT, VERSION = "ocr-weights", 1


@dataclass(frozen=True, eq=False)
class OcrWeights:
    """One parameter vector for each part of the named pipeline. `origin` says how each was made.

    `trained_on` has the `image_digest` of every labelled image that they or their forerunners were trained on.
    """

    kind: ClassVar[str] = "ocr"
    file: ClassVar[str] = f"{FORMAT}.npz"
    input_columns: ClassVar[list[str]] = ["path"]
    output_columns: ClassVar[Mapping[str, type]] = {"text": str, "error": str}

    pipeline: str
    parts: Mapping[str, np.ndarray]
    origin: Mapping[str, Any] = field(default_factory=dict)
    trained_on: frozenset[str] = frozenset()

    @classmethod
    def named(cls, model: str) -> Self:
        """From a folder that `save` wrote, or else from the registry."""
        folder = Path(model).expanduser()
        if (folder / f"{FORMAT}.json").exists():
            return cls.load(folder)
        if folder.is_absolute() or model.startswith("."):
            raise InputError(
                f"There is no {FORMAT}.json in {model}. `worthit ocr train --output` writes one."
            )
        from worthit import tracking

        return tracking.load(model, cls.kind)

    @classmethod
    def load(cls, folder: Path) -> Self:
        content, arrays = load_folder(folder, FORMAT, VERSION)
        parts = {part: values.astype(np.float32) for part, values in arrays.items()}
        return cls(content["pipeline"], parts, content["origin"], frozenset(content.get("trained_on", ())))

    def save(self, folder: Path) -> None:
        halved = {part: values.astype(np.float16) for part, values in self.parts.items()}
        content = {"pipeline": self.pipeline, "origin": self.origin, "trained_on": sorted(self.trained_on)}
        save_folder(folder, FORMAT, VERSION, content, halved)

    @cached_property
    def reader(self) -> Reader:
        """The pipeline, with these weights."""
        from worthit.ocr.reading import Reader

        with tempfile.TemporaryDirectory() as folder:
            self.save(Path(folder))
            return Reader(replace(registry.create("pipeline", self.pipeline), model=folder))

    def predict(self, frame: Any) -> pl.DataFrame:
        """The text of the image at each `path`."""
        import polars as pl

        if "path" not in frame.columns:
            raise InputError("An OCR model needs a column `path` of image files. Or use `worthit ocr read`.")
        readings = self.reader.read_each((Path(str(path)), False) for path in frame["path"])
        rows = [(reading.text, reading.error) for reading in readings]
        return pl.DataFrame(rows, dict(self.output_columns), orient="row")

    def predict_file(self, path: str, reading: Any = None) -> Iterator[pl.DataFrame]:
        from worthit.data import open_table

        yield self.predict(open_table(path, read=reading, expect=self.input_columns).read(every_row=True))
