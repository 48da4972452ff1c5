"""`worthit ocr`."""

import contextlib
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from worthit import InputError, registry
from worthit_flows import options
from worthit_flows.cli.options import expand_wildcards, flow_command, json_option, plugin_option
from worthit_flows.cli.output import print_findings, print_json, say

if TYPE_CHECKING:
    from worthit.ocr import ImageReading

_FLOWS = {
    "evaluate": options.OcrEvaluateOptions,
    "synth": options.OcrSynthOptions,
    "multiply": options.OcrMultiplyOptions,
    "train": options.OcrTrainOptions,
    "compare-distortions": options.OcrCompareDistortionsOptions,
    "learning-curve": options.OcrLearningCurveOptions,
}


@click.group("ocr", commands=[flow_command(kind, name) for name, kind in _FLOWS.items()])
def command() -> None:
    """Read the text in photos, and score and train the readers."""


@command.command(params=options.OcrEvaluateOptions.parameters("pipeline"))
@click.argument("images", nargs=-1, required=True, metavar="IMAGE...", callback=expand_wildcards)
@click.option("--cropped", is_flag=True, help="Each image is one word, so detection is skipped.")
@click.option("--text", "text_only", is_flag=True, help="Print only the lines of text.")
@click.option(
    "--annotate",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Save each image there with its heat map, boxes, splits and text.",
)
@plugin_option
@json_option
def read(
    images: list[str],
    pipeline: str | None,
    cropped: bool,
    text_only: bool,
    annotate: Path | None,
    as_json: bool,
) -> None:
    """Print the words in images or folders, with boxes and confidences, in reading order.

    An image that cannot be read is reported and the others go on; the exit code is then 2.
    """
    from worthit import ocr

    stdout, results, refusals = sys.stdout, [], []
    # What a plugin prints must not end up among the results.
    with contextlib.redirect_stdout(sys.stderr):
        reader = ocr.Reader(pipeline)
        for reading in reader.read(images, cropped=cropped):
            results.append(reading.as_json())
            if annotate and reading.page:
                results[-1]["annotated"] = str(ocr.save_annotated(reading.page, reading.path, annotate))
            if reading.error:
                refusals.append(reading.error)
            elif not as_json:
                with contextlib.redirect_stdout(stdout):
                    _print(reading, reader.name, text_only)
    if as_json:
        print_json({"pipeline": reader.name, "images": results})
    if refusals:
        count = [f"{len(refusals):,} of {len(results):,} images could not be read."] * (len(results) > 1)
        raise InputError("\n".join(count + refusals))


@command.command()
@click.option(
    "--pipeline", default="ppocr", show_default=True, metavar="SPEC", help="Whose models to download."
)
@plugin_option
@json_option
def fetch(pipeline: str, as_json: bool) -> None:
    """Download PP-OCR's models from Hugging Face. No other command uses the network for them."""
    plugin = registry.create("pipeline", pipeline)
    files = plugin.fetch() if hasattr(plugin, "fetch") else []
    if as_json:
        print_json({"pipeline": plugin.name, "files": files})
    else:
        say(f"{plugin.name} is ready." if files else f"{plugin.name} has nothing to download.")
        for file in files:
            say(str(file))


def _print(reading: "ImageReading", pipeline: str, text_only: bool) -> None:
    if text_only:
        say(reading.text)
        print_findings(
            (replace(x, message=f"{reading.path}: {x.message}") for x in reading.findings), err=True
        )
        return
    words = reading.as_json()["words"]
    say(f"{reading.path}: {len(words):,} word{'s' * (len(words) != 1)}, read by {pipeline}", bold=True)
    if words:
        say("line     x0    y0    x1    y1  confidence  text")
    for word in words:
        box = "".join(f"{edge:6}" for edge in word["box"])
        say(f"{word['line']:4} {box}  {word['confidence']:10.2f}  {word['text']}")
    print_findings(reading.findings)
