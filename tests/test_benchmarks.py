"""The yardstick of the benchmarks is the kit's own model, written plainly."""

from copy import deepcopy

import numpy as np
import pytest
from toy import fit, small, unseen

from benchmarks import generated
from benchmarks.plain import Plain

NO_DROPOUT = {"dropout": 0.0, "input_dropout": 0.0}


@pytest.mark.parametrize(
    ("name", "settings"),
    [("detc", {"class_dropout": 0.0}), ("vzsl", {"reconstruction_weight": 0.0})],
)
def test_from_the_same_weights_both_versions_learn_the_same(name, settings, toy, monkeypatch):
    """One batch holds every row, so that neither their order nor any other draw matters."""
    like = small(name, epochs=10, batch_size=999, precision="fp32", **NO_DROPOUT, **settings)
    build, start = type(like)._build, {}

    def remember(self):
        build(self)
        start.update({k: deepcopy(v.state_dict()) for k, v in self.networks_.named_children()})

    def restore(model, device):
        for name, state in start.items():
            getattr(model, name).load_state_dict(state)
        return model

    monkeypatch.setattr(type(like), "_build", remember)
    kit = fit(like, toy)
    monkeypatch.setattr(f"benchmarks.plain.Plain{type(like).__name__}.to", restore)
    seen = toy.classes.loc[toy.seen].to_numpy(np.float32, copy=True)
    plain = Plain(like).fit(toy.X[toy.train], toy.seen.get_indexer(toy.y[toy.train]), seen)

    X, classes = unseen(toy)
    ours, theirs = kit.networks_.images[-1].weight, plain.model.images[-1].weight
    assert (ours - theirs).norm() < 0.01 * (ours - start["images"][[*start["images"]][-2]]).norm()
    predicted = classes.index[plain.predict(X, classes.to_numpy(np.float32, copy=True))]
    assert np.mean(predicted == kit.predict(X, classes)) > 0.95


def test_generated_data_has_the_sizes_asked_for():
    data = generated.dataset(generated.Shape("small", 12, 5, 8, 3, {}), 80, 30)
    assert (len(data.train), len(data.test_unseen), data.X.shape[1]) == (80, 30, 12)
    assert (len(data.seen), len(data.unseen), data.classes.shape[1]) == (8, 3, 5)
