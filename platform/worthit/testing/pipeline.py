"""Checks of a `pipeline` plugin. An OCR pipeline is given a page; any other, its `examples()`."""

from typing import Any

from worthit.ceiling import Analysis, Pipeline, Value, analyse, as_example
from worthit.ocr import OcrPipeline
from worthit.testing.kit import NotApplicableError, require
from worthit.testing.pages import same, sample_page


def builds_a_pipeline(plugin: Any) -> None:
    if isinstance(plugin, OcrPipeline) and not plugin.ready():
        raise NotApplicableError("its extra or its models are not installed")
    built = plugin.build()
    require(
        isinstance(built, Pipeline), f"build() gave a {type(built).__name__}, not a worthit.ceiling.Pipeline"
    )


def runs_on_its_examples(plugin: Any) -> None:
    analysis = _analysis(plugin)
    for trouble in filter(None, [*analysis.failures, analysis.skipped]):
        require(False, f"{trouble.name} threw on {trouble.example}: {trouble.cause}")


def scores_in_full_with_every_oracle(plugin: Any) -> None:
    top = _analysis(plugin).stages[-1].score
    require(
        top > 1 - 1e-9, f"with every stage perfect the score is {top:.1%}; an oracle or the score is wrong"
    )


def gives_the_same_output_twice(plugin: Any) -> None:
    for example in _examples(plugin):
        first, second = (plugin.build()(Value.of(example.input).copy()) for _ in range(2))
        require(same(first, second), "one input gave two outputs; seed whatever is random")


def _examples(plugin: Any) -> list[Any]:
    builds_a_pipeline(plugin)
    given = [sample_page()] if isinstance(plugin, OcrPipeline) else list(getattr(plugin, "examples", list)())
    if not given:
        raise NotApplicableError("give it an examples() method that returns a few pairs of input and truth")
    return [as_example(each, number) for number, each in enumerate(given, 1)]


def _analysis(plugin: Any) -> Analysis:
    examples = _examples(plugin)
    return analyse(plugin.build(), examples, gallery=0)
