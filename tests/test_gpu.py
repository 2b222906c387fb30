"""CUDA against the CPU. Needs no Jupyter: `python -m pytest tests/test_gpu.py`."""

import numpy as np
import pytest
import torch
from toy import ZERO_SHOT, fit, small, suited, unseen

import zslkit as zk
from zslkit.maths.gaussians import DIVERGENCES, Gaussian

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device"),
]
both = pytest.mark.parametrize("name", ["vzsl", "detc"])

# The devices draw different random numbers, so step-by-step comparisons leave out what draws.
NO_NOISE = {
    "vzsl": {"dropout": 0.0, "input_dropout": 0.0, "reconstruction": False},
    "detc": {"dropout": 0.0, "input_dropout": 0.0, "class_dropout": 0.0},
}


@pytest.mark.parametrize("name", DIVERGENCES)
def test_divergences_and_their_gradients_match(name):
    values, outcomes = torch.randn(4, 20, 8, generator=torch.Generator().manual_seed(0)), []
    for device in ("cpu", "cuda"):
        leaf = values.to(device, copy=True).requires_grad_()
        matrix = DIVERGENCES[name](Gaussian(*leaf[:2]), Gaussian(*leaf[2:]))
        outcomes.append([matrix.cpu(), torch.autograd.grad(matrix.sum(), leaf)[0].cpu()])
    torch.testing.assert_close(*outcomes, atol=1e-3, rtol=1e-4)


@both
def test_training_follows_the_same_losses(name, toy):
    options = {"epochs": 3, "precision": "fp32", **NO_NOISE[name]}
    cpu, cuda = (fit(small(name, device=device, **options), toy) for device in ("cpu", "cuda"))
    assert cuda.history_["loss"] == pytest.approx(cpu.history_["loss"], rel=0.01)


@both
@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_it_learns_and_a_seed_gives_one_result(name, precision, toy):
    first, second = (zk.run(small(name, device="cuda", precision=precision), toy) for _ in "12")
    assert first.mean["top1"] > 60
    assert first.runs[0]["history"] == second.runs[0]["history"]
    assert first.runs[0]["device"].startswith("cuda")


def test_kernel_gaussian_chooses_and_predicts_as_on_the_cpu(toy):
    cpu, cuda = (fit(zk.KernelGaussian(device=device), toy) for device in ("cpu", "cuda"))
    assert cuda.chosen_ == pytest.approx(cpu.chosen_, rel=0.05)
    assert np.mean(cuda.predict(toy.X, toy.classes) == cpu.predict(toy.X, toy.classes)) > 0.98


@pytest.mark.parametrize("name", ZERO_SHOT)
def test_a_model_fitted_on_cuda_scores_the_same_on_the_cpu(name, toy):
    toy = suited(name, toy)
    model = fit(small(name, device="cuda"), toy)
    model.save("model.safetensors")
    on_cpu = zk.load_model("model.safetensors", device="cpu")
    np.testing.assert_allclose(
        on_cpu.decision_function(*unseen(toy)), model.decision_function(*unseen(toy)), atol=1e-3
    )


@pytest.mark.parametrize(
    ("name", "settings", "task"),
    [
        ("vzsl", {"balanced": True}, {"setting": "transductive", "shots": 2}),
        ("detc", {"classifier": "softmax"}, {"shots": 2}),
        ("kernel-gaussian", {"balanced": True}, {"setting": "transductive", "shots": 2}),
        ("text-gaussian", {}, {"setting": "transductive", "shots": 2}),
        ("transclip", {}, {"setting": "transductive", "shots": 2}),
        ("gda", {}, {"shots": 2}),
        ("tip-adapter", {}, {"shots": 2}),
        ("detc", {"divergence": "bhattacharyya", "negatives": "random"}, {}),
    ],
)
def test_the_variants_learn_and_a_stored_fit_serves_them(name, settings, task, toy):
    method, toy = small(name, device="cuda", **settings), suited(name, toy)
    zk.run(method, toy, setting="gzsl", out="out")
    warm, cold = zk.run(method, toy, out="out", **task), zk.run(method, toy, **task)
    assert warm.mean == cold.mean
    assert cold.mean["top1"] > 50
