import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import font_manager

from worthit import InputError
from worthit_plugins.ocr.synthesis.fonts import font_set
from worthit_plugins.ocr.synthesis.ink import typeset
from worthit_plugins.ocr.synthesis.language import ALPHABET, random_line
from worthit_plugins.ocr.synthesis.scenes import render_scene
from worthit_plugins.ocr.synthesis.words import render_character, render_crop, render_word

BUNDLED = Path(matplotlib.get_data_path(), "fonts/ttf")
seeds = given(st.integers(0, 2**32))
quick = settings(max_examples=40, derandomize=True, deadline=None)


@pytest.mark.parametrize("render", [render_character, render_word, render_crop, render_scene])
def test_the_seed_decides_the_picture(render):
    first, again, other = (render(font_set(str(BUNDLED)), np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert np.array_equal(first.image, again.image)
    assert first.words() == again.words()
    assert not np.array_equal(first.image, other.image)


@quick
@seeds
def test_outlines_follow_the_ink_through_every_bend(seed):
    rng = np.random.default_rng(seed)
    plain = typeset("MOB WEB", font_set(str(BUNDLED)).pick(rng), rng)
    for ink in (
        plain,
        plain.wobbled(rng),
        plain.arched(1.0),
        plain.tilted(0.2, 0.1, 0.1),
        plain.resized(0.5, 0.6),
    ):
        outside = ink.mask.astype(float)
        for quad in ink.characters:
            (x0, y0), (x1, y1) = quad.min(0).clip(0).astype(int), quad.max(0).astype(int) + 1
            assert ink.mask[y0:y1, x0:x1].mean() > 10
            outside[max(y0 - 2, 0) : y1 + 2, max(x0 - 2, 0) : x1 + 2] = 0
        assert outside.sum() < 0.03 * ink.mask.sum()


@quick
@seeds
def test_scene_labels_are_sound(seed):
    scene = render_scene(
        font_set(str(BUNDLED)), np.random.default_rng(seed), shape=(160, 240), text_heights=(9, 30)
    )
    assert (scene.image.shape, scene.image.dtype) == ((160, 240, 3), np.uint8)
    assert len(scene.characters) == sum(len(word.text) for word in scene.words())
    for word in scene.words():
        x0, y0, x1, y1 = word.box
        assert 0 <= x0 < x1 <= 240
        assert 0 <= y0 < y1 <= 160
        assert len(word.splits) == len(word.text) + 1
        assert list(word.splits) == sorted(word.splits)


def test_every_character_that_can_be_read_is_written():
    rng = np.random.default_rng(0)
    assert set("".join(random_line(3, rng) for _ in range(3000))) == {" ", *ALPHABET}


def test_a_machine_with_no_fonts_still_renders(monkeypatch):
    find = font_manager.findSystemFonts
    monkeypatch.setattr(
        font_manager, "findSystemFonts", lambda folders=None: find(folders) if folders else []
    )
    shelf = font_set.__wrapped__(None)
    assert len(shelf.fonts) > 10
    assert render_scene(shelf, np.random.default_rng(0)).texts


def test_a_font_folder_is_searched_and_its_junk_skipped(tmp_path):
    (tmp_path / "é").mkdir()
    shutil.copy(BUNDLED / "DejaVuSans.ttf", tmp_path / "é")
    shutil.copy(BUNDLED / "cmex10.ttf", tmp_path)
    (tmp_path / "broken.ttf").write_text("no font")
    assert [font.name for font in font_set(str(tmp_path)).fonts] == ["DejaVu Sans Book"]


def test_a_folder_without_fonts_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no TrueType"):
        font_set(str(tmp_path))
    with pytest.raises(InputError, match="does not exist"):
        font_set(str(tmp_path / "missing"))
