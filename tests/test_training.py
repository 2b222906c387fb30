"""The training loop, and what VZSL and DETC add to the common contract."""

import math

import numpy as np
import pytest
import torch
from toy import ZERO_SHOT, Ridge, fit, small, unseen

import zslkit as zk
from zslkit import hardware
from zslkit.estimator import scoring
from zslkit.maths.gaussians import DIVERGENCES, Gaussian
from zslkit.training.loop import Objective, shuffled, train

both = pytest.mark.parametrize("name", ["vzsl", "detc"])


@pytest.mark.parametrize(("rows", "batch_size"), [(65, 64), (10, 4), (3, 2), (5, 100)])
def test_each_epoch_sees_every_row_once_and_no_row_alone(rows, batch_size):
    weight, batches = torch.zeros(1, requires_grad=True), []

    def terms(batch, progress):
        batches.append(batch.tolist())
        return {"value": batch.float().mean() + 0 * weight.sum()}

    groups, options = [{"params": [weight], "lr": 0.1}], {"schedule": "constant", "name": ""}
    history = train(
        [Objective(groups, terms)], lambda: shuffled(rows, batch_size, "cpu"), epochs=2, **options
    )
    assert sorted(row for batch in batches for row in batch) == sorted([*range(rows)] * 2)
    assert all(2 <= len(batch) <= max(3, batch_size) for batch in batches)
    assert history["loss"] == pytest.approx([(rows - 1) / 2] * 2)


@pytest.mark.parametrize(("schedule", "distance"), [("constant", 1.0), ("cosine", 0.55)])
def test_the_schedule_sets_how_far_adam_walks_down_a_constant_slope(schedule, distance):
    weight = torch.zeros(1, requires_grad=True)
    options = {"epochs": 5, "schedule": schedule, "name": ""}
    groups, rows = [{"params": [weight], "lr": 0.1}], torch.zeros(2, 2)
    train([Objective(groups, lambda *_: {"slope": -weight.sum()})], lambda: rows, **options)
    assert weight.item() == pytest.approx(distance, abs=1e-5)


def test_objectives_take_turns_and_each_moves_only_its_own_weights():
    a, b, seen = torch.zeros(1, requires_grad=True), torch.zeros(1, requires_grad=True), []

    def objective(weight, name, sign):
        def terms(batch, progress):
            seen.append([a.item(), b.item()])
            return {name: sign * (a + b).sum()}

        return Objective([{"params": [weight], "lr": 1.0}], terms)

    objectives = [objective(a, "down", 1), objective(b, "up", -1)]
    history = train(objectives, lambda: torch.zeros(2, 2), epochs=1, schedule="constant", name="")
    np.testing.assert_allclose(seen, [[0, 0], [-1, 0], [-1, 1], [-2, 1]], atol=1e-5)
    assert list(history) == ["loss", "down", "up"]


@both
def test_it_shows_progress_and_keeps_a_falling_loss_for_each_epoch(name, toy, capsys):
    loss = fit(small(name, epochs=20), toy).history_["loss"]
    assert len(loss) == 20
    assert loss[-1] < loss[5]
    shown = capsys.readouterr()
    assert shown.out == ""
    assert f"{name.upper()}, seed 0" in shown.err


@both
def test_a_nan_loss_stops_the_fit_and_leaves_no_model(name, toy):
    model = fit(small(name, epochs=2), toy).set_params(lr=1e20)
    with pytest.raises(zk.ZslkitError, match="NaN or infinite in epoch 1 of 2"):
        fit(model, toy)
    with pytest.raises(zk.ZslkitError, match="not fitted"):
        model.predict(*unseen(toy))


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_scores_are_minus_the_chosen_divergence_between_the_encodings(divergence, toy):
    model = fit(small("detc", divergence=divergence), toy)
    X, classes = unseen(toy)
    expected = -DIVERGENCES[divergence](model.encode(X), model.encode_classes(classes))
    np.testing.assert_allclose(model.decision_function(X, classes), expected, atol=1e-4)
    assert np.mean(model.predict(X, classes) == toy.y[toy.test_unseen]) > 0.5


@both
def test_bfloat16_changes_the_rounding_but_not_the_learning(name, toy):
    exact, reduced = (fit(small(name, precision=p, epochs=5), toy) for p in ("fp32", "bf16"))
    assert exact.history_ != reduced.history_
    assert reduced.history_["loss"] == pytest.approx(exact.history_["loss"], rel=0.1)
    assert reduced.encode(toy.X).mean.dtype == torch.float32


@pytest.mark.parametrize("name", [n for n in ZERO_SHOT if "precision" in small(n).get_params()])
def test_every_network_trains_in_bfloat16_and_ends_in_fp32(name, toy):
    model = fit(small(name, precision="bf16", epochs=2), toy)
    assert {weight.dtype for weight in model.networks_.parameters()} == {torch.float32}
    assert not all(
        weight.equal(weight.bfloat16().float()) for weight in model.networks_.parameters()
    )


def test_a_users_own_autocast_sees_each_update_of_the_weights(toy):
    class Doubling(Ridge):
        def _fit(self, X, y, descriptions):
            layer, self.outputs_ = torch.nn.Linear(1, 1, bias=False), []
            for weight in (1.0, 2.0):
                torch.nn.init.constant_(layer.weight, weight)
                with torch.autocast("cpu"):
                    self.outputs_.append(layer(torch.ones(1, 1)).item())

    assert fit(Doubling(), toy).outputs_ == [1.0, 2.0]


def test_auto_precision_is_fp32_on_a_cpu_without_bfloat16(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_f": True})
    assert hardware.resolve_precision("auto", torch.device("cpu")) == "fp32"


def test_vzsl_reconstructs_its_scaled_input_and_vzsl_sharp_has_no_decoder(toy):
    model = fit(small("vzsl", reconstruction_weight=10.0, input_dropout=0.0), toy)
    [scaled] = scoring.scaled_chunks(model, toy.X)
    assert (model.reconstruct(toy.X) - scaled).square().mean() < 0.5 * scaled.var()

    sharp = fit(small("vzsl", reconstruction=False, epochs=1), toy)
    assert list(sharp.history_) == ["loss", "margin"]
    with pytest.raises(zk.ZslkitError, match="no decoder"):
        sharp.reconstruct(toy.X)


@pytest.mark.parametrize(
    "setting",
    [
        {"epochs": 0},
        {"epochs": 1.5},
        {"hidden": True},
        {"lr": "1e-4"},
        {"lr": math.nan},
        {"dropout": 1},
        {"batch_size": 1},
        {"reconstruction": "false"},
        {"divergence": "cosine"},
        {"precision": "fp16"},
        {"seed": -1},
        {"device": "gpu"},
        {"device": "cuda:99"},
    ],
    ids=str,
)
def test_a_bad_setting_is_refused_by_name(setting, toy):
    with pytest.raises(zk.ZslkitError, match=next(iter(setting))):
        fit(small("vzsl", **setting), toy)


@both
@pytest.mark.parametrize("divergence", DIVERGENCES)
@pytest.mark.parametrize(("raw", "limit"), [(200.0, 20.0), (-200.0, -20.0)])
def test_a_runaway_variance_stops_at_its_limit(name, divergence, raw, limit, toy, monkeypatch):
    model = small(
        name, epochs=2, divergence=divergence, **{"log_var_bound": None} if name == "detc" else {}
    )
    build = type(model)._build

    def runaway(self):
        build(self)
        for network in (self.networks_.images, self.networks_.classes):
            [*network.parameters()][-1].data[-1] = raw

    monkeypatch.setattr(type(model), "_build", runaway)
    X, classes = unseen(toy)
    assert np.isfinite(fit(model, toy).decision_function(X, classes)).all()
    assert set(model.encode(X).log_var[:, -1].tolist()) == {limit}
    assert set(model.encode_classes(classes).log_var[:, -1].abs().tolist()) == {abs(limit)}


def test_detcs_variances_are_bounded_smoothly_and_keep_a_gradient(toy):
    raw = torch.tensor([[0.0] * 3 + [-6.0, 0.1, 6.0]], requires_grad=True)
    log_var = Gaussian.of(raw, bound=2).log_var
    assert log_var[0].tolist() == pytest.approx([2 * math.tanh(x / 2) for x in (-6, 0.1, 6)])
    assert (torch.autograd.grad(log_var.sum(), raw)[0][0, 3:] > 0).all()
    bounded, free = (fit(small("detc", lr=0.05, log_var_bound=b), toy) for b in (0.5, None))
    assert bounded.encode(toy.X).log_var.abs().max() <= 0.5 < free.encode(toy.X).log_var.abs().max()
