"""Nothing in a figure hides what the reader came to see."""

from itertools import combinations

import numpy as np
import pandas as pd
from toy import brief

import zslkit as zk
from zslkit.reporting import plots, tsne


def test_the_rings_of_close_classes_can_all_be_read():
    xy = np.random.default_rng(0).uniform(-50, 50, (40, 2))
    means = np.array([[0, 0], [0, 0], [1, 0.5], [30, -30]])
    figure, [ax] = plots.panels(width=8, height=5)
    tsne.draw(ax, xy, np.arange(40) % 4, pd.RangeIndex(4), means)
    figure.draw_without_rendering()
    rings = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
    assert not any(one.overlaps(other) for one, other in combinations(rings, 2))
    assert ax.texts[3].get_position() == (30, -30)
    for line, mean, text in zip(ax.lines, means, ax.texts, strict=True):
        assert line.get_xydata().tolist() == [mean.tolist(), list(text.get_position())]


def test_lines_of_one_method_and_the_terms_of_a_loss_each_have_their_own_colour(toy):
    result = [zk.run(brief("vzsl"), toy)]
    [ax] = plots.curves({name: {1: result, 2: result} for name in "abc"}, "x").axes
    assert len({line.get_color() for line in ax.lines}) == 3
    [ax] = plots.loss_curves({"VZSL": result}).axes
    assert len({line.get_color() for line in ax.get_legend().get_lines()}) == 2


def test_a_map_of_many_classes_gives_each_its_own_colour_and_shape():
    _, [ax] = plots.panels()
    tsne.draw(ax, np.random.default_rng(0).normal(size=(50, 2)), np.arange(50), pd.RangeIndex(50))
    looks = {(*c.get_facecolor()[0], c.get_paths()[0].vertices.tobytes()) for c in ax.collections}
    assert len(looks) == 50
