import json
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageFont

from worthit import InputError, WorthitError, registry, tracking
from worthit.ocr import Labels, OcrWeights, Word, crops_of, load_image, read_labels, write_labels
from worthit.training import Checkpoint
from worthit_flows import ocr_compare_distortions, ocr_train
from worthit_flows.ocr_learning.images import LabelledImages

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs the [ocr-train] extra")


def meter_photos(folder, count):
    """Codes in a script of their own, in which < stands for 2 and > for 7. The labels give no splits."""
    folder.mkdir()
    rng, labels, font = np.random.default_rng(0), [], ImageFont.load_default(28)
    for number in range(count):
        written = "".join(rng.permutation(list("<>3458")))
        picture = Image.new("RGB", (200, 80), "white")
        pen = ImageDraw.Draw(picture)
        pen.text((30, 22), written, "black", font)
        picture.save(folder / f"{number}.png")
        word = Word(pen.textbbox((30, 22), written, font), written.replace("<", "2").replace(">", "7"))
        labels.append(Labels(folder / f"{number}.png", (word,)))
    write_labels(folder / "labels.jsonl", labels)
    return folder


def test_synth_writes_scenes_that_the_pipeline_can_be_scored_on(cli):
    result = cli("ocr", "synth", "--count", "2", "--output", "a", "--json").json
    cli("ocr", "synth", "--count", "1", "--output", "b")
    first, second = read_labels("a")
    assert result["words"] == len(first.words) + len(second.words) > 0
    assert read_labels("b")[0].words == first.words != second.words
    outlines = json.loads(Path("a/outlines.json").read_text())["images"]["images/000000.png"]
    assert np.shape(outlines["characters"]) == (sum(len(word.text) for word in first.words), 4, 2)
    assert load_image(result["contact_sheet"]).std() > 20
    assert "already exists" in cli("ocr", "synth", "--output", "a", code=2).stderr
    assert len(read_labels("a")) == 2


def test_multiply_makes_sixteen_of_each_and_keeps_the_labels(cli):
    cli("ocr", "synth", "--kind", "characters", "--count", "3")
    cli("ocr", "multiply", "synthetic")
    originals, copies = read_labels("synthetic"), read_labels("multiplied")
    assert [each.text for each in copies] == [each.text for each in originals for _ in range(16)]
    assert np.array_equal(load_image(copies[0].image), next(crops_of(originals)).image)
    assert len({each.image.read_bytes() for each in copies}) == 48


def test_held_out_images_are_never_trained_on(tmp_path):
    data = meter_photos(tmp_path / "meters", 10)
    images = LabelledImages.split(data, "0.2")
    train, held_out = ({each.image for each in side} for side in (images.training, images.held_out))
    assert (len(train), len(held_out), train & held_out) == (8, 2, set())
    assert LabelledImages.split(data, 0).held_out == []
    with pytest.raises(InputError, match="share from 0"):
        LabelledImages.split(data, 1)

    learned = {images.digests[each] for each in held_out}
    assert {each.image for each in LabelledImages.split(data, 0.2, learned).held_out} < train
    copies_and_more = LabelledImages.split(data, meter_photos(tmp_path / "more", 13))
    assert [each.image.name for each in copies_and_more.held_out] == ["10.png", "11.png", "12.png"]
    assert [each.code for each in copies_and_more.findings] == ["ocr-seen-before"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train"], "Say where the weights go"),
        (["train", "--name", "x", "--part", "speller"], "Choose from: detector, reader"),
        (["train", "--name", "x", "--pipeline", "ppocr"], "cannot be trained"),
        (["synth", "--fonts", "nowhere"], "does not exist"),
        (["synth", "--count", "0"], "0 is not in the range"),
    ],
)
def test_refusals(cli, arguments, message):
    assert message in cli("ocr", *arguments, code=2).stderr
    assert not Path("synthetic").exists()


@needs_torch
def test_fine_tuning_learns_a_new_script_and_is_used_by_name(cli, mlflow_client, tmp_path):
    data = meter_photos(tmp_path / "meters", 16)
    options = [
        "--name",
        "meters",
        "--part",
        "reader",
        "--validation",
        "0.3",
        "--copies",
        "8",
        "--epochs",
        "9",
    ]
    optimizer = "adam:lr=0.0007:batch_size=8:schedule=linear"
    result = cli("ocr", "train", data, *options, "--optimizer", optimizer, "--json").json
    assert result["before"] < 0.3 < 0.7 < result["score"]
    assert "training-helped" in [finding["code"] for finding in result["findings"]]
    curve = mlflow_client.get_metric_history(result["parts"][0]["run_id"], "validation/loss")
    assert curve[-1].value < 0.7 * curve[0].value
    photo = read_labels(data)[0]
    read = cli("ocr", "read", photo.image, "--pipeline", "classic:model=meters", "--json").json
    assert read["images"][0]["text"] == photo.text
    answers = tracking.load("meters").predict(pd.DataFrame({"path": [str(photo.image), "missing.png"]}))
    assert answers["text"].to_list() == [photo.text, ""]
    assert "missing.png" in answers["error"][1]


@needs_torch
def test_an_interrupted_training_goes_on_to_the_same_weights(workspace, mlflow_client, monkeypatch):
    options = {"words": 12, "scenes": 4, "epochs": 3, "optimizer": "momentum:lr=0.01:batch_size=4"}
    monkeypatch.setattr("worthit_flows.ocr_learning.training._HELD_OUT_SCENES", 1)
    whole = ocr_train(output="whole", **options)
    assert [(part.part, part.epochs) for part in whole.parts] == [("detector", 3), ("reader", 3)]
    for part in "detector", "reader":
        curve = mlflow_client.get_metric_history(whole.best, f"{part}/train/loss")
        assert curve[-1].value < curve[0].value
    save, saves = Checkpoint.save, []

    def save_then_fail(checkpoint, progress):
        checkpoint._due = 0
        save(checkpoint, progress)
        saves.append(progress.fraction)
        if len(saves) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_then_fail)
    with pytest.raises(KeyboardInterrupt):
        ocr_train(output="resumed", **options)
    ocr_train(output="resumed", **options)
    assert saves[2] > saves[0]
    for part, parameters in OcrWeights.named("whole").parts.items():
        np.testing.assert_array_equal(OcrWeights.named("resumed").parts[part], parameters)
    assert not list(workspace.folder("sweeps").iterdir())


@needs_torch
def test_the_detector_is_tuned_on_boxes_and_divergence_is_refused(workspace, tmp_path):
    data = meter_photos(tmp_path / "meters", 4)
    options = {"part": "detector", "copies": 2, "epochs": 1}
    result = ocr_train(data, output="tuned", **options)
    shipped, tuned = registry.create("pipeline", "classic").weights(), OcrWeights.named("tuned")
    assert result.parts[0].rows == 12
    assert np.array_equal(tuned.parts["reader"], shipped.parts["reader"])
    assert not np.array_equal(tuned.parts["detector"], shipped.parts["detector"])
    with pytest.raises(WorthitError, match="diverged"):
        ocr_train(data, output="tuned", optimizer="sgd:lr=1000", **options)
    assert np.array_equal(OcrWeights.named("tuned").parts["detector"], tuned.parts["detector"])


@needs_torch
def test_a_challenger_meets_the_champion_only_on_images_new_to_both(workspace, tmp_path):
    options = {"name": "meters", "part": "reader", "copies": 1, "epochs": 1}
    data = meter_photos(tmp_path / "meters", 12)
    ocr_train(data, validation=0.25, **options)
    first = tracking.load("meters").trained_on
    assert len(first) == 9
    # Half are held out now, and the champion was trained on three of those six.
    second = ocr_train(data, validation=0.5, **options)
    (seen,) = (finding for finding in second.findings if finding.code == "ocr-seen-before")
    assert "trained on 3 of the 6" in seen.message
    assert "on 3 held-out images" in str(second.registration)
    tuned = ocr_train(data, pipeline="classic:model=meters/1", validation=0.5, output="tuned", **options)
    assert tuned.judged_on == "3 held-out images"
    assert OcrWeights.named("tuned").trained_on == first


@dataclass(frozen=True)
class Mirror:
    name = "mirror"

    def distort(self, image, rng):
        return image[:, ::-1].copy()


@dataclass(frozen=True)
class Faulty:
    name = "faulty"

    def distort(self, image, rng):
        raise ValueError("no lens")


@needs_torch
def test_a_distortion_that_destroys_the_signal_is_found_to_hurt(workspace, tmp_path):
    registry.register("distortion", Mirror)
    registry.register("distortion", Faulty)
    data = meter_photos(tmp_path / "meters", 16)
    result = ocr_compare_distortions(
        data, distortion=["mirror", "faulty"], copies=6, epochs=4, validation=0.5
    )
    assert {each.name: each.verdict for each in result.distortions} == {"none": "baseline", "mirror": "hurts"}
    assert {"distortion-hurts", "distortion-failed"} <= {finding.code for finding in result.findings}


@needs_torch
def test_the_learning_curve_is_of_rendered_words_against_real_ones(cli, tmp_path):
    data = meter_photos(tmp_path / "meters", 4)
    result = cli("ocr", "learning-curve", data, "--words", "120", "--repeats", "1", "--json").json
    assert [point["rows"] for point in result["points"]] == [18, 29, 47, 75, 120]
    assert len({point["validation_loss"] for point in result["points"]}) == 5
    assert result["unit"] == "rendered words"
