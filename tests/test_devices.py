"""Every method's device path, on a pretend GPU. test_gpu.py needs a real one."""

import numpy as np
import pytest
import torch
from pretend_gpu import pretend
from toy import ZERO_SHOT, Ridge, adapt, fit, small, suited, unseen

import zslkit as zk
from zslkit import hardware
from zslkit.data.demo import generated
from zslkit.methods import registry

pytestmark = pytest.mark.filterwarnings("ignore:.*(chance level|look like none)")
VARIANTS = [(name, {}) for name in ZERO_SHOT]
VARIANTS += [("detc", {"classifier": "softmax", "negatives": "random", "warmup": 0.0})]
NETWORKS = [(name, own) for name, own in VARIANTS if hasattr(registry.METHODS[name], "epochs")]
TINY = {"epochs": 1, "adapt_rounds": 1, "samples": 4, "precision": "fp32", "device": "cuda"}
TINY |= {"ridge": 0.3, "width": 4.0, "shrinkage": 0.5}  # so that few parameters are chosen


def tiny(name, **params):
    return small(name, **{k: v for k, v in TINY.items() if k in small(name).get_params()} | params)


@pytest.mark.parametrize(("name", "params"), VARIANTS, ids=str)
def test_a_model_that_was_fitted_on_a_gpu_scores_the_same_on_the_cpu(name, params, toy):
    toy, model = suited(name, toy), tiny(name, **params)
    with pretend():
        adapt(
            model.set_params(calibrate=True), toy, 2 * (name != "clip"), model.traits.uses_unlabeled
        )
        assert model.seen_descriptions_.is_cuda
        model.save("model")
        scores = model.decision_function(toy.X, toy.classes)
        again = zk.load_model("model")
        assert again.seen_descriptions_.is_cuda
        np.testing.assert_array_equal(again.decision_function(toy.X, toy.classes), scores)
    on_cpu = zk.load_model("model", device="cpu").decision_function(toy.X, toy.classes)
    np.testing.assert_allclose(on_cpu, scores, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(("name", "params"), NETWORKS, ids=str)
def test_more_steps_add_no_wait(name, params, toy):
    def waits(**more):
        model = tiny(name, **params)
        model.set_params(**{k: v for k, v in more.items() if k in model.get_params()})
        with pretend() as gpu:
            fit(model, toy).predict(*unseen(toy))
        return gpu.waits

    assert waits(batch_size=32, samples=60) == waits()


def test_a_temperature_is_fitted_without_a_wait_at_each_evaluation(toy):
    with pretend() as gpu:
        fit(zk.KernelGaussian(calibrate=False), toy)
    assert 0 < sum(n for line, n in gpu.waits.items() if line.startswith("temperature")) < 500


def test_it_catches_a_planted_mix_up_a_draw_on_the_device_and_a_wait(toy):
    class MixedUp(Ridge):  # its torch.eye is on the CPU
        device = "cuda"

    class Careless(zk.baselines.ESZSL):
        def _scores(self, X, descriptions):
            scores = super()._scores(X, descriptions)
            return scores[scores[:, 0] < 1e9] + torch.randn_like(scores)

    with pretend() as gpu:
        with pytest.raises(RuntimeError, match="same device"):
            fit(MixedUp(), toy)
        model = fit(Careless(device="cuda"), toy)
        gpu.waits.clear()
        scores = model.decision_function(*unseen(toy))
        careless = gpu.waits.total()
        plain = fit(zk.baselines.ESZSL(device="cuda"), toy)
        gpu.waits.clear()
        plain.decision_function(*unseen(toy))
        assert careless == gpu.waits.total() + 1
    assert not np.allclose(scores, fit(Careless(device="cpu"), toy).decision_function(*unseen(toy)))


@pytest.mark.parametrize("capability", [(6, 1), (7, 0), (11, 0)])
def test_a_gpu_that_torch_has_no_kernels_for_is_named_and_not_used(capability):
    with pretend(capability):
        with pytest.warns(zk.ZslkitWarning, match="no kernels for the Pretend GPU.*CPU is used"):
            assert hardware.resolve_device("auto").type == "cpu"
        with pytest.raises(zk.ZslkitError, match="no kernels"):
            hardware.resolve_device("cuda")


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (13, 0)])
def test_a_later_gpu_of_a_generation_that_torch_has_is_used(capability):
    with pretend(capability):
        assert hardware.resolve_device("auto").type == "cuda"


def test_a_full_gpu_at_load_is_not_reported_as_a_damaged_file(toy, monkeypatch):
    def full(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    fit(zk.baselines.SAE(), toy).save("model")
    with pretend() as gpu:
        monkeypatch.setattr(gpu, "move", full)
        with pytest.raises(zk.ZslkitError, match="Out of memory while loading model"):
            zk.load_model("model")


@pytest.mark.parametrize("examples", [0, 30])
def test_a_folder_gets_the_same_answers_on_a_gpu(examples):
    data = generated.build()
    rows, classes = data.test_unseen[::3], data.classes.loc[data.unseen]
    X, shots = data.X[rows], rows[::10][:examples]

    def answers(device):
        model = zk.TextGaussian(device=device)
        model.fit(data.X[shots], data.y[shots], classes, unlabeled=X, novel=classes.index)
        return model.pool_scores_, model.membership(X, classes)

    with pretend():
        there = answers("cuda")
    for found, expected in zip(there, answers("cpu"), strict=True):
        np.testing.assert_allclose(found, expected, atol=0.04)
