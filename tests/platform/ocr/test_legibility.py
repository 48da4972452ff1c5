import pytest

from support.commands import run_here
from support.pictures import ppocr_models, written
from worthit.ocr import Labels, Reader, evaluate, overlap

LINES = ("Garden Centre", "Open every Sunday")


def reading_of(picture, folder, pipeline="classic"):
    picture.save(folder / "page.png")
    return next(Reader(pipeline).read(folder / "page.png"))


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_page_is_read_upright_with_its_boxes_in_place(tmp_path, degrees):
    turned = written(*LINES).rotate(degrees, expand=True)
    reading = reading_of(turned, tmp_path)
    assert reading.text == "\n".join(LINES)
    assert [(each.code, each.evidence["degrees"]) for each in reading.findings] == [
        ("ocr-turned", -degrees % 360)
    ]
    first_word = written("Garden", ink="white", ground="black").rotate(degrees, expand=True).getbbox()
    assert overlap(reading.words[0].box, first_word) > 0.7


@pytest.mark.parametrize("pipeline", ["classic", "ppocr"])
@pytest.mark.parametrize("lines", [("Сегодня магазин", "Добро пожаловать"), ("ברוכים הבאים", "פתוח כל יום")])
def test_an_unknown_script_is_a_finding(tmp_path, pipeline, lines):
    spec = f"ppocr:models={ppocr_models()}" if pipeline == "ppocr" else pipeline
    assert [each.code for each in reading_of(written(*lines), tmp_path, spec).findings] == ["ocr-illegible"]


@pytest.mark.parametrize("lines", [LINES, ("Zakaz wjazdu", "pojazdow"), ("XK-4471 QPZ", "6 9 8 0"), ("",)])
def test_other_languages_and_codes_are_no_finding(tmp_path, lines):
    assert not reading_of(written(*lines), tmp_path).findings


def test_findings_reach_the_command_and_the_evaluation(tmp_path):
    written(*LINES).rotate(180).save(file := tmp_path / "a.png")
    outcome = run_here("ocr", "read", file, "--pipeline", "classic", "--text")
    assert (outcome.stdout.splitlines(), "upside down" in outcome.stderr) == (list(LINES), True)
    (image,) = run_here("ocr", "read", file, "--pipeline", "classic", "--json").json["images"]
    assert image["findings"][0]["code"] == "ocr-turned"
    evaluation = evaluate(Reader("classic"), [Labels(file, measure="text", text=" ".join(LINES))])
    assert (evaluation.score, [each.code for each in evaluation.findings]) == (1, ["ocr-turned"])
