import unicodedata
from pathlib import Path

import pytest

from worthit.ocr import Labels, Tally, Word, overlap, read_labels, tally, write_labels

IMAGE, BOX = Path("a.png"), (0, 0, 100, 10)


@pytest.mark.parametrize(
    ("read", "expected"),
    [
        ([Word(BOX, "dont!")], Tally(1, 1, 1)),
        ([Word((0, 0, 50, 10), "DON'T")], Tally(1, 1, 1)),
        ([Word((0, 0, 49, 10), "Don't")], Tally(0, 1, 1)),
        ([Word(BOX, "Don't")] * 2, Tally(1, 2, 1)),
        ([Word(BOX, "Done"), Word(BOX, "a.b.")], Tally(0, 1, 1)),
        ([], Tally(0, 0, 1)),
    ],
)
def test_by_icdar_a_scene_needs_equal_text_and_half_overlap_one_to_one(read, expected):
    assert (
        tally(read, Labels(IMAGE, (Word(BOX, "Don't"), Word((0, 20, 9, 30), "go")), protocol="icdar"))
        == expected
    )


def test_text_alone_compares_bags_of_words():
    read = [Word(BOX, "TOTAL total"), Word(BOX, "9.00")]
    scored = tally(read, Labels(IMAGE, measure="text", text="Total 9.00 9.00 of cash"))
    assert (scored, scored.f1) == (Tally(2, 3, 5), 0.5)


def test_a_cropped_word_counts_however_short():
    assert tally([Word(BOX, "a"), Word(BOX, "B")], Labels.of_crop(IMAGE, "Ab")) == Tally(1, 1, 1)
    assert tally([], Labels.of_crop(IMAGE, "Ab")) == Tally(0, 1, 1)


@pytest.mark.parametrize(("written", "misread"), [("Привет", "Пока"), ("北京市", "上海市")])
def test_other_scripts_are_not_all_equal(written, misread):
    for labels in Labels.of_crop(IMAGE, written), Labels(IMAGE, (Word(BOX, written),)):
        assert tally([Word(BOX, written.upper())], labels).f1 == 1
        assert tally([Word(BOX, misread)], labels).f1 == 0


@pytest.mark.parametrize(
    ("written", "misread"), [("café", "caf"), ("café", "cafè"), ("北京", "上海"), ("7", "1"), ("9.00", "900")]
)
def test_by_default_every_word_and_character_counts(written, misread):
    same = unicodedata.normalize("NFD", written.upper())
    for labels in Labels(IMAGE, (Word(BOX, written),)), Labels(IMAGE, measure="text", text=written):
        assert tally([Word(BOX, same)], labels) == Tally(1, 1, 1)
        assert tally([Word(BOX, misread)], labels) == Tally(0, 1, 1)


def test_the_protocol_follows_the_format_unless_it_is_named(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / "gt_a.txt").write_text('0, 0, 100, 10, "go"')
    (public,) = read_labels(tmp_path)
    assert (tally([], public), tally([], *read_labels(tmp_path, "full"))) == (Tally(), Tally(0, 0, 1))
    own = tmp_path / "own.jsonl"
    write_labels(own, [public, Labels(public.image, public.words)])
    assert [each.protocol for each in read_labels(own)] == ["icdar", "full"]
    assert [each.protocol for each in read_labels(own, "icdar")] == ["icdar", "icdar"]


def test_overlap():
    assert overlap((0, 0, 2, 2), (1, 1, 3, 3)) == pytest.approx(1 / 7)
    assert overlap((0, 0, 1, 1), (2, 2, 3, 3)) == 0
