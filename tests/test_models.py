"""The papers as plain modules: in a user's own loop, and subclassed under the protocol."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from toy import SMALL, fit, unseen

import zslkit as zk
from zslkit.models import DETCModel, VZSLModel

FIXTURES = Path(__file__).parent / "fixtures"


class SmoothModel(VZSLModel):
    def __init__(self, features, attributes, smoothing=0.0, **options):
        super().__init__(features, attributes, **options)
        self.smoothing = smoothing
        self.scale = nn.Parameter(torch.ones(()))

    def loss(self, x, y, descriptions):
        scores = self.scale * self(x, descriptions)
        return {"smooth": nn.functional.cross_entropy(scores, y, label_smoothing=self.smoothing)}


class SmoothVZSL(zk.VZSL):
    model_class = SmoothModel
    smoothing: float = 0.1
    note: str = "the module does not take this"
    lr = 0.002


def test_importing_the_models_loads_neither_pandas_nor_scikit_learn():
    code = "import sys, zslkit.models; print({'pandas', 'sklearn', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("estimator", [zk.VZSL(), zk.DETC()], ids=repr)
def test_a_module_has_the_defaults_of_its_estimator(estimator):
    _, _, *arguments = inspect.signature(estimator.model_class).parameters.values()
    assert {one.name: one.default for one in arguments}.items() <= estimator.get_params().items()


@pytest.mark.parametrize("name", ["vzsl", "detc"])
def test_the_weights_of_an_earlier_release_give_its_losses_and_scores(name):
    saved = json.loads((FIXTURES / "losses_format_2.json").read_text())[name]
    model = zk.load_model(FIXTURES / f"{name}_format_2.safetensors").networks_
    x, y, descriptions = (torch.tensor(saved[part]) for part in ("x", "y", "descriptions"))
    torch.manual_seed(0)
    terms = {term: value.item() for term, value in model.loss(x, y, descriptions).items()}
    assert terms == pytest.approx(saved["loss"], rel=1e-4)
    np.testing.assert_allclose(model(x, descriptions).detach(), saved["scores"], rtol=1e-4)


@pytest.mark.parametrize("cls", [VZSLModel, DETCModel])
@pytest.mark.parametrize("reduced", [False, True])
def test_it_trains_a_backbone_in_a_users_loop_with_any_optimizer(cls, reduced, toy):
    torch.manual_seed(0)
    X, y = torch.tensor(toy.X), torch.tensor(toy.classes.index.get_indexer(toy.y))
    table = nn.functional.normalize(torch.tensor(toy.classes.to_numpy(np.float32)))
    backbone, model = nn.Linear(24, 32), cls(features=32, attributes=6, hidden=64, latent=8)
    first = backbone.weight.clone()
    optimizer = torch.optim.RMSprop([*backbone.parameters(), *model.parameters()], lr=2e-3)
    for _ in range(150):
        with torch.autocast("cpu", enabled=reduced):
            terms = model.loss(backbone(X[toy.train]), y[toy.train], table[:24])
        optimizer.zero_grad()
        sum(terms.values()).backward()
        optimizer.step()
    scores = model.eval()(backbone(X[toy.test_unseen]), table[24:])
    assert (scores.argmax(1) + 24 == y[toy.test_unseen]).float().mean() > 0.6  # chance: 0.17
    assert not backbone.weight.equal(first)


def test_a_subclass_has_its_own_loss_and_parameters_under_the_protocol(toy):
    method = SmoothVZSL(**SMALL | {"epochs": 5, "smoothing": 0.3})
    [record] = zk.run(method, toy, out="results").runs
    assert (list(record["history"]), record["params"]["smoothing"]) == (["loss", "smooth"], 0.3)
    assert len(list(Path("results/runs").iterdir())) == 1

    fit(method, toy).save("model")
    loaded = zk.load_model("model", cls=SmoothVZSL)
    assert (loaded.networks_.smoothing, loaded.networks_.classes.out_features) == (0.3, 32)
    assert loaded.networks_.scale != 1
    np.testing.assert_array_equal(*(m.decision_function(*unseen(toy)) for m in (method, loaded)))
    with pytest.raises(zk.ZslkitError, match="smoothing must be a number"):
        fit(SmoothVZSL(smoothing="much"), toy)


def test_a_new_default_needs_no_annotation():
    assert (SmoothVZSL().lr, zk.VZSL().lr) == (0.002, 3e-4)


def test_the_scores_of_a_subclass_are_those_of_its_module(toy):
    class Reversed(DETCModel):
        def forward(self, x, descriptions):
            return -super().forward(x, descriptions)

    class ReversedDETC(zk.DETC):
        model_class = Reversed

    plain, own = (fit(cls(**SMALL | {"epochs": 1}), toy) for cls in (zk.DETC, ReversedDETC))
    expected = -plain.decision_function(*unseen(toy))
    np.testing.assert_array_equal(own.decision_function(*unseen(toy)), expected)
