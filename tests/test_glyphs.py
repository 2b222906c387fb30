import numpy as np
import pytest
from PIL import ImageFont

import zslkit as zk
from zslkit.data.demo import glyphs


@pytest.fixture(scope="module")
def data():
    return zk.load("glyphs")


def test_a_description_is_the_letters_decomposition(data):
    def parts(letter):
        return set(data.classes.columns[data.classes.loc[letter] == 1])

    assert parts("ǟ") == {"base: a", "case: lower", "mark: diaeresis", "mark: macron"}
    assert parts("Ç") == {"base: c", "case: upper", "mark: cedilla"}
    assert not data.classes.duplicated().any()


def test_every_part_of_an_unseen_letter_occurs_in_a_seen_one(data):
    for split in (data, data.validation()):
        needed = split.classes.loc[split.unseen].any()
        assert split.classes.loc[split.seen].any()[needed].all()
        assert len(split.unseen) > 50


@pytest.mark.parametrize("path", glyphs.FONTS, ids=lambda path: path.stem)
def test_no_font_draws_a_missing_glyph_box_or_a_blank(path, data):
    font = ImageFont.truetype(path, 33, layout_engine=ImageFont.Layout.BASIC)
    box = np.asarray(glyphs._draw("\u4e00", font))  # DejaVu has no Chinese
    assert box.any()
    for letter in data.classes.index:
        image = np.asarray(glyphs._draw(letter, font))
        assert image.any(), letter
        assert not np.array_equal(image, box), letter
        assert not image[[0, -1]].any(), f"{letter} is cut off"


def test_the_images_vary_within_a_class_but_not_between_builds(data):
    assert data.X.shape == (32 * len(data.classes), 24 * 24)
    assert len(np.unique(data.X, axis=0)) == len(data.X)
    glyphs._images.cache_clear()
    assert zk.load("glyphs").fingerprint == data.fingerprint


def test_it_calls_itself_a_demonstration(data):
    assert "not a benchmark" in data.title
    assert "demonstration" in data.label
