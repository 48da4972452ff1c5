import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from support.commands import run_here
from support.pictures import ppocr_models, written
from worthit.ocr import Labels, write_labels
from worthit.testing.pages import sample_page


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """Two labelled copies of one page, around a damaged file."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORTHIT_PPOCR_MODELS", str(ppocr_models()))
    page, labels = sample_page()
    (folder := tmp_path / "фото").mkdir()
    (folder / "more").mkdir()
    files = [folder / "a.png", folder / "b.png", folder / "more" / "a.png"]
    for file in files:
        Image.fromarray(page.image).save(file)
    files[1].write_bytes(files[1].read_bytes()[:200])
    write_labels(folder / "labels.jsonl", [replace(labels, image=file) for file in files])
    return folder


def test_a_batch_goes_on_past_a_damaged_image(photos):
    outcome = run_here("ocr", "read", photos, "missing.jpg", "--json", "--annotate", "seen", code=2)
    first, damaged, last, missing = outcome.json["images"]
    assert outcome.json["pipeline"] == "ppocr"
    assert first["text"] == last["text"] == "Fresh bread\nDAILY"
    assert [word["line"] for word in first["words"]] == [1, 1, 2]
    assert first["words"][0]["box"] == pytest.approx(sample_page()[1].words[0].box, abs=5)
    assert ("damaged" in damaged["error"], "No such file" in missing["error"]) == (True, True)
    assert "2 of 4 images" in outcome.stderr
    assert first["annotated"] != last["annotated"]
    assert np.ptp(np.asarray(Image.open(first["annotated"])), axis=2).max() > 100


def test_plain_output_names_the_pipeline_and_text_is_only_text(photos):
    assert "3 words, read by ppocr" in run_here("ocr", "read", photos / "a.png").stdout
    assert run_here("ocr", "read", photos / "a.png", "--text").stdout == "Fresh bread\nDAILY\n"


@pytest.mark.parametrize(
    "spec", ["classic:detect=ppocr-detect", "ppocr:detect=sliding-window", "ppocr:correct=spelling"]
)
def test_stages_of_the_two_families_mix(photos, spec):
    assert run_here("ocr", "read", photos / "a.png", "--text", "--pipeline", spec).stdout.lower().split() == [
        "fresh",
        "bread",
        "daily",
    ]


def test_a_stage_in_the_wrong_role_is_refused(photos):
    assert (
        "cannot detect"
        in run_here("ocr", "read", photos, "--pipeline", "ppocr:detect=ppocr-recognise", code=2).stderr
    )


def test_reading_loads_no_framework(photos):
    script = (
        "import sys; from worthit_flows.cli.main import worthit; "
        "[worthit(['ocr', 'read', sys.argv[1], '--pipeline', name], standalone_mode=False) "
        "for name in ('ppocr', 'classic')]; "
        "sys.exit(' '.join({'prefect', 'mlflow', 'torch', 'rapidocr', 'huggingface_hub'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, photos / "a.png"], capture_output=True, env=os.environ
    )
    assert (done.returncode, done.stderr) == (0, b"")


def test_evaluate_scores_a_damaged_image_as_empty(photos, cli, mlflow_client):
    result = cli("ocr", "evaluate", photos, "--json").json
    assert (result["measure"], result["score"]) == ("end-to-end F1", pytest.approx(2 * 6 / (6 + 9)))
    assert [finding["code"] for finding in result["findings"]] == ["ocr-unreadable"]
    assert mlflow_client.get_run(result["run_id"]).data.metrics["ocr/recall"] == pytest.approx(2 / 3)


def test_ceiling_joins_stages_that_the_labels_cannot_part(photos, cli, mlflow_client):
    written("Night bus").save("bus.png")
    write_labels("texts.jsonl", [Labels(photos.parent / "bus.png", measure="text", text="Night train")])
    result = cli("ceiling", "texts.jsonl", "--pipeline", "ppocr", "--json").json
    (row,) = result["stages"]
    assert (result["baseline"], row["name"], row["score"]) == (0.5, "detect+recognise", 1)
    assert row["joint_because"] == "detect: the labels have no boxes"
    gallery = mlflow_client.list_artifacts(result["run_id"], "galleries/detect-recognise")
    assert [file.path.rpartition("/")[2] for file in gallery] == [
        "1-before.jpg",
        "1-fixed.jpg",
        "examples.txt",
    ]
