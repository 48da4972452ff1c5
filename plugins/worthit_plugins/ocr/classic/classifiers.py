"""The two networks of the `classic` pipeline, as model plugins."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar

from worthit import option
from worthit.errors import missing_extra
from worthit.ocr import Labels, OcrClassifier
from worthit.training import Batch, Source

if TYPE_CHECKING:
    import numpy as np

    from worthit.ocr import Distortion
    from worthit_plugins.ocr.classic.network import Network


@dataclass(frozen=True)
class _Convolutional(OcrClassifier):
    """A row of X is a small grey image, in bytes."""

    fast: bool = option(True, "Train in 16-bit floats where the processor has them.")

    @property
    @abstractmethod
    def network(self) -> Network: ...

    def require_training(self) -> None:
        if find_spec("torch") is None:
            raise missing_extra("Training the classic pipeline", "ocr-train")

    def example(self) -> Source:
        import numpy as np

        from worthit.testing import NotApplicableError
        from worthit.training import ArraySource

        if find_spec("torch") is None:
            raise NotApplicableError("its gradient needs the [ocr-train] extra")
        return ArraySource(self.synthetic(self.chunk // 100 + 4, None, np.random.default_rng(0)))

    def initial(self, source: Source, rng: np.random.Generator) -> np.ndarray:
        return self.network.initial(rng)

    def finished(self, parameters: np.ndarray) -> np.ndarray:
        return self.network.centred(parameters)

    def loss(self, parameters: np.ndarray, batch: Batch) -> float:
        return self._sums(parameters, batch, with_gradient=False)[0]

    def loss_gradient(self, parameters: np.ndarray, batch: Batch) -> tuple[float, np.ndarray]:
        return self._sums(parameters, batch, with_gradient=True)

    def predict(self, parameters: np.ndarray, X: Any) -> np.ndarray:
        """The network's scores at every place in each row."""
        import numpy as np

        from worthit_plugins.ocr.classic.targets import from_bytes

        centred = self.finished(parameters)
        return np.stack([self.network.forward(centred, image) for image in from_bytes(X)])

    def _sums(self, parameters: np.ndarray, batch: Batch, with_gradient: bool) -> tuple[float, np.ndarray]:
        self.require_training()
        from worthit_plugins.ocr.classic import losses

        return losses.sums(self.network, parameters, batch, self.fast, with_gradient)


@dataclass(frozen=True)
class OcrReader(_Convolutional):
    """Slides along a strip of text, and scores the character, the split and the ink's height at each column."""

    name: ClassVar[str] = "ocr-reader"
    unit: ClassVar[str] = "words"
    chunk: ClassVar[int] = 2000
    enough: ClassVar[int] = 60_000
    training: ClassVar[str] = "adam:lr=0.002:batch_size=16:beta2=0.99:schedule=linear"
    tuning: ClassVar[str] = "adam:lr=0.0003:batch_size=16:beta2=0.99:schedule=linear"

    @property
    def network(self) -> Network:
        from worthit_plugins.ocr.classic.strips import READER

        return READER

    def synthetic(self, count: int, fonts: str | None, rng: np.random.Generator) -> Batch:
        from worthit_plugins.ocr.classic import examples
        from worthit_plugins.ocr.synthesis.fonts import font_set

        return examples.rendered_words(font_set(fonts), count, rng)

    def labelled(
        self,
        labels: Sequence[Labels],
        parameters: np.ndarray,
        distortions: Sequence[Distortion],
        copies: int,
        rng: np.random.Generator,
    ) -> Iterator[Batch]:
        from worthit_plugins.ocr.classic import examples

        return examples.labelled_words(labels, parameters, distortions, copies, self.chunk, rng)


@dataclass(frozen=True)
class OcrDetector(_Convolutional):
    """Slides over an image, and scores whether each cell lies on a line of text, and how high that is."""

    name: ClassVar[str] = "ocr-detector"
    unit: ClassVar[str] = "scenes"
    chunk: ClassVar[int] = 250
    enough: ClassVar[int] = 6_000
    training: ClassVar[str] = "adam:lr=0.004:batch_size=8:beta2=0.99:schedule=linear"
    tuning: ClassVar[str] = "adam:lr=0.0004:batch_size=8:beta2=0.99:schedule=linear"

    @property
    def network(self) -> Network:
        from worthit_plugins.ocr.classic.heat import DETECTOR

        return DETECTOR

    def synthetic(self, count: int, fonts: str | None, rng: np.random.Generator) -> Batch:
        from worthit_plugins.ocr.classic import examples
        from worthit_plugins.ocr.synthesis.fonts import font_set

        return examples.rendered_tiles(font_set(fonts), count, rng)

    def labelled(
        self,
        labels: Sequence[Labels],
        parameters: np.ndarray,
        distortions: Sequence[Distortion],
        copies: int,
        rng: np.random.Generator,
    ) -> Iterator[Batch]:
        """A copy is another view of the photo. Distortions are for words: they may move text out of its box."""
        from worthit_plugins.ocr.classic import examples

        return examples.labelled_tiles(labels, copies, self.chunk, rng)
