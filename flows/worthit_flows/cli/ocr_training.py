"""The `worthit ocr` commands that make artificial data and train on it."""

from typing import Any

import click

from worthit_flows.cli.learning_curve import question_options
from worthit_flows.cli.options import executor_option, flow_command, name_option, seed_option, stacked

_fonts = click.option(
    "--fonts", metavar="DIR", help="Render with the fonts in this folder. By default, all at hand."
)
_augmentation_options = stacked(
    click.option(
        "--copies", type=int, metavar="N", help="Examples made from each labelled one.  [default: 16]"
    ),
    click.option(
        "--distortion",
        multiple=True,
        metavar="SPEC",
        help="Such as blur:radius=2, or none. Repeatable. By default, all.",
    ),
)
_training = stacked(
    click.option(
        "--pipeline", metavar="SPEC", help="Such as classic:model=NAME, to start from those weights."
    ),
    click.option(
        "--optimizer", metavar="SPEC", help="Any optimizer plugin. By default, adam with a falling step size."
    ),
    click.option("--epochs", type=click.IntRange(1), help="Passes over the examples."),
    _fonts,
    seed_option,
)


def _validation(default: float) -> Any:
    text = f"The share of the images to hold out, or other labelled images.  [default: {default}]"
    return click.option("--validation", metavar="FRACTION|DATA", help=text)


@click.command("synth")
@click.option("--output", metavar="DIR", help="A new folder to write.  [default: synthetic]")
@click.option("--kind", type=click.Choice(["scenes", "words", "characters"]), help="[default: scenes]")
@click.option("--count", type=int, metavar="N", help="How many pictures.  [default: 50 scenes, or 1000]")
@_fonts
@seed_option
@flow_command
def synth(**options: Any) -> Any:
    """Render labelled pictures of text.

    Writes images, their words, character splits and outlines, and a contact sheet.
    """
    from worthit_flows import ocr_synth

    return ocr_synth(**options)


@click.command("multiply")
@click.argument("data")
@click.option("--output", metavar="DIR", help="A new folder to write.  [default: multiplied]")
@_augmentation_options
@seed_option
@flow_command
def multiply(**options: Any) -> Any:
    """Make distorted copies of labelled words."""
    from worthit_flows import ocr_multiply

    return ocr_multiply(**options)


@click.command("train")
@click.argument("data", required=False)
@name_option
@click.option("--output", metavar="DIR", help="Write the weights into this folder.")
@click.option("--part", multiple=True, metavar="PART", help="Train only the reader, or only the detector.")
@click.option(
    "--tune", is_flag=True, help="Without DATA, go on from the pipeline's weights, as for new fonts."
)
@click.option("--words", type=int, metavar="N", help="Words to render for the reader.  [default: 60000]")
@click.option("--scenes", type=int, metavar="N", help="Scenes to render for the detector.  [default: 6000]")
@click.option("--renders", metavar="DIR", help="Keep the rendered rows here, and reuse those that are there.")
@_augmentation_options
@_validation(0.2)
@_training
@executor_option
@flow_command
def train(**options: Any) -> Any:
    """Train the classic pipeline, or fine-tune it on labelled photos.

    Without DATA it learns from rendered text alone. An interrupted run goes on when it is started again.
    """
    from worthit_flows import ocr_train

    return ocr_train(**options)


@click.command("compare-distortions")
@click.argument("data")
@_augmentation_options
@_validation(0.3)
@_training
@flow_command
def compare_distortions(**options: Any) -> Any:
    """Measure which distortions help on your labelled images."""
    from worthit_flows import ocr_compare_distortions

    return ocr_compare_distortions(**options)


@click.command("learning-curve")
@click.argument("data")
@click.option(
    "--words", type=int, metavar="N", help="The most words to render and train on.  [default: 12000]"
)
@_training
@question_options
@flow_command
def learning_curve(**options: Any) -> Any:
    """Learn whether more synthesis would help on your labelled images."""
    from worthit_flows import ocr_learning_curve

    return ocr_learning_curve(**options)


COMMANDS = [synth, multiply, train, compare_distortions, learning_curve]
