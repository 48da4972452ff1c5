from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worthit import InputError, registry
from worthit.ocr import Page, Word
from worthit_plugins.ocr.classic import strips
from worthit_plugins.ocr.classic.beam import search
from worthit_plugins.ocr.classic.columns import COLUMN_WEIGHT, ColumnScores
from worthit_plugins.ocr.classic.frames import Frame
from worthit_plugins.ocr.classic.reading import Evidence

BOX = (0, 0, 100, 20)


def columns_of(*looks):
    """Four columns for each string, in which its characters are likely, the first a little more."""
    scores = np.zeros((4 * len(looks), strips.SCORES), np.float32)
    for place, look in enumerate(looks):
        for rank, character in enumerate(look):
            scores[4 * place : 4 * place + 4, strips.CLASS_OF[character]] = 14 - 0.2 * rank
        scores[[4 * place, 4 * place + 3], strips.SPLIT] = 0.45
    return ColumnScores(Frame.of(Word(BOX)), scores, np.empty(0))


def best(columns, positions, chances, language=0.4):
    return search(columns, np.array(positions, float), np.array(chances), 6, language)[0].text.strip()


def test_a_doubtful_split_is_settled_by_the_characters():
    candidates = [4, 8, 12], [0.9, 0.3, 0.9]
    assert best(columns_of(" ", "m", "m", " "), *candidates) == "m"
    assert best(columns_of(" ", "r", "n", " "), *candidates) == "rn"


def test_true_splits_are_always_used():
    assert best(columns_of(" ", "m", "m", " "), [4, 8, 12], [1, 1, 1]) == "mm"


def test_neighbours_tell_lookalikes_apart():
    splits = np.arange(0, 17, 4), [0.9] * 5
    assert best(columns_of("B", "0O", "0O", "K"), *splits) == "BOOK"
    assert best(columns_of("2", "O0", "O0", "7"), *splits) == "2007"
    assert best(columns_of("B", "0O", "0O", "K"), *splits, language=0) == "B00K"


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.text("ab7", min_size=1, max_size=3))
def test_alignment_is_the_best_of_all_ways_to_cut(seed, text):
    rng = np.random.default_rng(seed)
    scores = rng.normal(0, 2, (7, strips.SCORES))
    scores[:, strips.SPLIT] = rng.uniform(0.05, 0.45, 7)
    columns = ColumnScores(Frame.of(Word(BOX)), scores, np.empty(0))

    def score(cuts):
        spans = zip(f" {text} ", pairwise((0, *cuts, 7)), strict=True)
        seen = sum(
            columns.caseless[start:end, strips.CLASS_OF[character]].sum() for character, (start, end) in spans
        )
        return COLUMN_WEIGHT * seen + columns.split_odds[list(cuts)].sum()

    found, splits = columns.align(text)
    assert found == pytest.approx(max(map(score, combinations(range(8), len(text) + 1))))
    assert score(splits.astype(int)) == pytest.approx(found)


def spelled(text, confidence, spec="spelling", looks=None):
    extra = looks and Evidence(columns_of(" ", *looks, " "), ())
    page = Page(np.zeros((20, 100, 3), np.uint8), (Word(BOX, text, confidence, extra=extra),))
    return registry.create("stage", spec)(page).words[0].text


@pytest.mark.parametrize(
    ("text", "confidence", "wanted"),
    [
        ("Hospltal,", 0.5, "Hospital,"),
        ("HOSPLTAL", 0.5, "HOSPITAL"),
        ("Hospltal", 0.99, "Hospltal"),
        ("1984", 0.1, "1984"),
        ("AB12CD", 0.1, "AB12CD"),
        ("café", 0.1, "café"),
        ("hose", 0.1, "hose"),
        ("", 0.0, ""),
    ],
)
def test_spelling_mends_only_doubtful_words(text, confidence, wanted):
    assert spelled(text, confidence) == wanted


def test_spelling_needs_the_picture_to_agree():
    assert spelled("Hospltal", 0.8, looks=[*"Hosp", "li", *"tal"]) == "Hospital"
    assert spelled("Hospltal", 0.8, looks=[*"Hospltal"]) == "Hospltal"


def test_spelling_does_not_squeeze_in_a_letter():
    assert spelled("Plastic", 0.8, looks=[*"Plastic"]) == "Plastic"
    assert spelled("Beagl", 0.8, looks=[*"Beagl"]) == "Beagl"


def test_a_word_list_is_preferred_to_english(tmp_path):
    (tmp_path / "words.txt").write_text("Zyrtec\nHospltal McBain\n", encoding="utf-8")
    spec = f"spelling:words={tmp_path / 'words.txt'}"
    assert [spelled(text, 0.5, spec) for text in ("Zyrlcc", "Hospltal", "Mcbaim")] == [
        "Zyrtec",
        "Hospltal",
        "McBain",
    ]
    assert spelled("Gardcn", 0.5, f"{spec}:english=false") == "Gardcn"
    with pytest.raises(InputError, match="Cannot read the word list"):
        registry.create("pipeline", f"classic:words={tmp_path / 'missing.txt'}").build()
