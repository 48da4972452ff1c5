"""Checks of a `stage` plugin. An OCR stage, which has a `role`, is given pages; any other, its `examples()`."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from worthit.ceiling import Value, as_example
from worthit.errors import InputError
from worthit.ocr import ORACLES, Page
from worthit.testing.kit import NotApplicableError, require
from worthit.testing.pages import is_comparable, same, sample_page


def leaves_its_input_alone(stage: Any) -> None:
    for given in _inputs(stage):
        before = Value.of(given).digest
        stage(given)
        require(Value.of(given).digest == before or not is_comparable(given), "it changed its input in place")


def gives_the_same_output_twice(stage: Any) -> None:
    for first, second in zip(_inputs(stage), _inputs(stage), strict=True):
        require(same(stage(first), stage(second)), "one input gave two outputs; seed whatever is random")


def has_a_usable_oracle_and_bypass(stage: Any) -> None:
    if hasattr(stage, "role") or not (hasattr(stage, "oracle") or hasattr(stage, "bypass")):
        raise NotApplicableError("it has no oracle or bypass of its own")
    for example in _examples(stage):
        kind = type(stage(Value.of(example.input).copy()))
        for name, arguments in ("oracle", (example.input, example.truth)), ("bypass", (example.input,)):
            if hasattr(stage, name):
                got = getattr(stage, name)(*arguments)
                require(
                    isinstance(got, kind) or (np.isreal(got) and kind in (int, float)),
                    f"its {name} gave a {type(got).__name__}, but the stage gives a {kind.__name__}",
                )


def returns_a_sound_page(stage: Any) -> None:
    if not hasattr(stage, "role"):
        raise NotApplicableError("it has no role, so it is no OCR stage")
    for given in _inputs(stage):
        page = stage(given)
        require(isinstance(page, Page), f"it returned a {type(page).__name__}; return page.with_words(...)")
        require(page.image is given.image, "it replaced the image, to which the labels' boxes refer")
        height, width = page.image.shape[:2]
        for word in page.words:
            x0, y0, x1, y1 = word.box
            require(
                x0 < x1 and y0 < y1 and x1 > 0 and y1 > 0 and x0 < width and y0 < height,
                f"the box {word.box} is not x0, y0, x1, y1 on an image of {width} × {height}",
            )
            require(0 <= word.confidence <= 1, f"the confidence {word.confidence} is not from 0 to 1")
            require(list(word.splits or ()) == sorted(word.splits or ()), "a word's splits do not rise")


def is_as_thread_safe_as_it_says(stage: Any) -> None:
    if not getattr(stage, "thread_safe", False):
        raise NotApplicableError("it does not claim to be thread safe")
    alone = list(map(stage, _inputs(stage)))
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(stage, _inputs(stage) + _inputs(stage)))
    require(all(map(same, alone * 2, together)), "its outputs differ when it is called from several threads")


def _examples(stage: Any) -> list[Any]:
    if not hasattr(stage, "examples"):
        raise NotApplicableError("give it an examples() method that returns a few pairs of input and truth")
    return [as_example(each, number) for number, each in enumerate(stage.examples(), 1)]


def _inputs(stage: Any) -> list[Any]:
    try:
        getattr(stage, "load", list)()
    except InputError as missing:
        raise NotApplicableError(str(missing)) from missing
    if not hasattr(stage, "role"):
        return [Value.of(example.input).copy() for example in _examples(stage)]
    require(stage.role in ORACLES, f"its role is {stage.role!r}, which is none of {', '.join(ORACLES)}")
    page, labels = sample_page()
    for role in list(ORACLES)[: list(ORACLES).index(stage.role)]:
        page = ORACLES[role](page, labels)
    return [page, Page.of(np.full((5, 9, 3), 255, np.uint8))]
