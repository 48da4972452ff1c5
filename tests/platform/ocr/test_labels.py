import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from worthit import InputError
from worthit.ocr import Labels, Word, read_labels, write_labels


def folder(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def test_icdar_2003_with_its_splits(tmp_path):
    xml = """<?xml version="1.0" encoding="ISO-8859-1"?><tagset><image><imageName>day/a.JPG</imageName>
    <taggedRectangles><taggedRectangle x="10.0" y="20.0" width="30.0" height="12.0"><tag>Café</tag>
    <segmentation><xOff>8</xOff><xOff>15</xOff><xOff>22</xOff></segmentation></taggedRectangle>
    <taggedRectangle x="0" y="0" width="5" height="5"><tag>no</tag></taggedRectangle></taggedRectangles>
    </image></tagset>"""
    (labels,) = read_labels(folder(tmp_path, {"segmentation.xml": xml.encode("latin-1"), "day/a.JPG": ""}))
    assert labels.image == tmp_path / "day/a.JPG"
    assert labels.words == (
        Word((10, 20, 40, 32), "Café", splits=(10, 18, 25, 32, 40)),
        Word((0, 0, 5, 5), "no"),
    )


@pytest.mark.parametrize("line", ['1, 2, 30, 40, "say \\"a,b\\""\r\n', '\ufeff1 2 30 40 "say \\"a,b\\""'])
def test_icdar_2013_with_commas_or_spaces(tmp_path, line):
    files = {"truth/gt_img_1.txt": line, "photos/img_1.png": "", "readme.txt": "Hello"}
    (labels,) = read_labels(folder(tmp_path, files))
    assert (labels.measure, labels.words) == ("scene", (Word((1, 2, 30, 40), 'say "a,b"'),))


def test_outlines_of_lines_are_scored_on_text_alone(tmp_path):
    (labels,) = read_labels(
        folder(tmp_path, {"box/0.csv": "1,2,9,2,9,8,1,8,NO. 5, MAIN ST", "img/0.jpg": ""})
    )
    assert (labels.measure, labels.text, labels.words[0].box) == ("text", "NO. 5, MAIN ST", (1, 2, 9, 8))


def test_lists_of_cropped_words(tmp_path):
    (labels,) = read_labels(folder(tmp_path / "a", {"gt.txt": 'word_1.png, "Hi"', "word_1.png": ""}))
    assert (labels.measure, labels.text) == ("cropped", "Hi")
    crops = [
        ("test/1.png", "AB", np.array([[1, 1, 4, 9], [7, 1, 4, 9]])),
        ("test/gone.png", "C", np.ones((1, 4))),
    ]
    table = np.array(crops, [("ImgName", "O"), ("chars", "O"), ("charBB", "O")])
    savemat(folder(tmp_path / "b", {"test/1.png": ""}) / "testCharBound.mat", {"testCharBound": table})
    (labels,) = read_labels(tmp_path / "b")
    assert (labels.text, labels.words[0].splits) == ("AB", (0, 5, 10))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.text(min_size=1), st.sampled_from(["scene", "text", "cropped"]))
def test_json_lines_round_trip(tmp_path_factory, text, measure):
    root = folder(tmp_path_factory.getbasetemp() / "round-trip", {"photos/é.png": ""})
    image, splits = root / "photos/é.png", tuple(map(float, range(len(text) + 1)))
    labels = Labels(image, (Word((1, 2, 3.5, 4), text, splits=splits),), measure)
    labels = Labels.of_crop(image, text, splits) if measure == "cropped" else labels
    write_labels(root / "labels.jsonl", [labels])
    assert read_labels(root) == [labels]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("{", "line 2 is not one JSON object"),
        ([], "line 2: each line must be an object"),
        ({"words": []}, "line 2: the key 'image' is missing"),
        ({"image": "a.png", "words": [{"text": "a", "box": [5, 5, 3, 9]}]}, "x0 < x1"),
        ({"image": "a.png", "words": [{"text": 7, "box": [1, 1, 3, 9]}]}, "text must be text"),
        ({"image": "a.png", "cropped": True, "text": "ab", "splits": [0, 4]}, "3 rising splits"),
        ({"version": 2, "image": "a.png", "text": ""}, "version 2"),
        ({"image": "gone.png", "text": "a"}, "1 of the 2 images.*gone.png"),
    ],
)
def test_a_bad_line_is_named(tmp_path, record, cause):
    line = record if isinstance(record, str) else json.dumps(record)
    with pytest.raises(InputError, match=cause):
        read_labels(folder(tmp_path, {"a.png": "", "l.jsonl": f'{{"image": "a.png", "words": []}}\n{line}'}))


def test_a_folder_without_labels_says_what_was_expected(tmp_path):
    with pytest.raises(InputError, match="Found no labels"):
        read_labels(folder(tmp_path, {"a.png": ""}))
