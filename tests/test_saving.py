import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from scipy.special import softmax
from torch.nn.functional import normalize
from toy import ZERO_SHOT, Ridge, brief, fit, small, suited, unseen

import zslkit as zk
from zslkit.estimator import migrations, scaling, state
from zslkit.estimator.rows import Rows
from zslkit.methods.registry import METHODS

FIXTURES = Path(__file__).parent / "fixtures"
RELEASED = json.loads((FIXTURES / "model_format_1.json").read_text()).keys()


class Network(Ridge):
    def _build(self):
        self.layer_ = torch.nn.Linear(self.n_features_in_, len(self.columns_))

    def _scores(self, X, descriptions):
        return self.layer_(X) @ descriptions.T


@pytest.mark.parametrize("name", [name for name in METHODS if name in RELEASED])
def test_a_model_in_format_1_opens_and_scores_as_when_it_was_saved(name):
    saved = json.loads((FIXTURES / "model_format_1.json").read_text())
    model = zk.load_model(FIXTURES / f"{name}_format_1.safetensors")
    scores = model.decision_function(saved["X"], pd.DataFrame(saved["classes"]))
    rtol = 1e-5 if name == "dap" else 1e-7  # its scores pass 100, in float32
    np.testing.assert_allclose(scores, saved[name], atol=1e-4, rtol=rtol)


@pytest.mark.parametrize(("name", "version"), [("vzsl", 2), ("detc", 2), ("gfzsl", 4)])
def test_a_model_in_a_later_format_opens_and_scores_as_when_it_was_saved(name, version):
    saved = json.loads((FIXTURES / f"model_format_{version}.json").read_text())
    model = zk.load_model(FIXTURES / f"{name}_format_{version}.safetensors")
    scores = model.decision_function(saved["X"], pd.DataFrame(saved["classes"]))
    np.testing.assert_allclose(scores, saved[name], atol=1e-4)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("name", ["text-gaussian", "text-gaussian-pool", "transclip"])
def test_a_model_for_a_shared_space_opens_and_answers_as_when_it_was_saved(name, version):
    """Format 2 also held the sizes of one pool's classes, as biases. Those are dropped."""
    saved = json.loads((FIXTURES / f"shared_space_format_{version}.json").read_text())
    X, classes, expected = saved["X"], pd.DataFrame(saved["classes"]), saved[name]
    zk.load_model(FIXTURES / f"{name}_format_{version}.safetensors").save("again")
    model = zk.load_model("again")
    scores = np.subtract(expected["scores"], expected.get("biases", 0))
    np.testing.assert_allclose(model.decision_function(X, classes), scores, atol=1e-3)
    probabilities = softmax(scores / expected["temperature"], axis=1)
    np.testing.assert_allclose(model.predict_proba(X, classes), probabilities, atol=1e-3)
    assert model.can_reject() == ("membership" in expected)
    if model.can_reject():
        np.testing.assert_allclose(model.membership(X, classes), expected["membership"], atol=1e-3)


@pytest.mark.parametrize("cls", [Ridge, Network])
def test_a_users_method_is_saved_whole_and_opened_only_with_its_class(cls, toy):
    model = fit(cls(penalty=np.float64(2)), toy)
    model.extra = {"pair": (1, "a"), "list": [None, np.arange(3)], "tensor": "just a key"}
    model.save("mine.safetensors")
    with pytest.raises(zk.ZslkitError, match=f"cls={cls.__name__}"):
        zk.load_model("mine.safetensors")
    with pytest.raises(zk.ZslkitError, match=f"holds a {cls.__name__}"):
        zk.load_model("mine.safetensors", cls=zk.DETC)

    loaded = zk.load_model("mine.safetensors", cls=cls)
    assert loaded.penalty == 2
    assert repr(loaded.extra) == repr(model.extra)
    np.testing.assert_array_equal(loaded.predict(*unseen(toy)), model.predict(*unseen(toy)))


@pytest.mark.parametrize(
    ("value", "message"), [({1, 2}, "Cannot save odd_, a set"), (torch.nn.ReLU(), "_build")]
)
def test_state_that_cannot_be_restored_is_refused_and_the_old_file_survives(value, message, toy):
    model = fit(Ridge(), toy)
    model.save("mine.safetensors")
    before = Path("mine.safetensors").read_bytes()
    model.odd_ = value
    with pytest.raises(zk.ZslkitError, match=message):
        model.save("mine.safetensors")
    assert Path("mine.safetensors").read_bytes() == before


def test_a_parameter_that_a_file_lacks_never_takes_todays_default_in_silence(toy, monkeypatch):
    fit(small("sje", epochs=1), toy).save("model")
    with safetensors.safe_open("model", "pt") as file:
        saved = json.loads(file.metadata()["zslkit"])
    saved["format"] = 1
    del saved["params"]["dict"]["margin"]
    tensors = safetensors.torch.load_file("model")
    safetensors.torch.save_file(tensors, "older", {"zslkit": json.dumps(saved)})
    with pytest.raises(zk.ZslkitError, match="without a value for margin"):
        zk.load_model("older")
    monkeypatch.setitem(migrations.ADDED_PARAMETERS, "Bilinear", {"margin": 7.0})
    assert (zk.load_model("older").margin, zk.load_model("model").margin) == (7.0, 1.0)


def test_a_users_class_that_has_gained_a_parameter_opens_with_a_warning(toy):
    fit(Ridge(), toy).save("model")

    def init(self, penalty=1.0, power=2):
        self.penalty, self.power = penalty, power

    with pytest.warns(zk.ZslkitWarning, match="without a value for power"):
        assert zk.load_model("model", cls=type("Ridge", (Ridge,), {"__init__": init})).power == 2


def header(**fields):
    return safetensors.torch.save({"x": torch.zeros(1)}, {"zslkit": json.dumps(fields)})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a zslkit model"),
        (pickle.dumps({"weights": [1]}), "not a zslkit model"),
        (safetensors.torch.save({"x": torch.zeros(1)}), "not a zslkit model"),
        ((FIXTURES / "detc_format_1.safetensors").read_bytes()[:-9], "damaged"),
        (header(format=1), "damaged"),
        (header(format=5), "Upgrade zslkit"),
    ],
    ids=["empty", "pickle", "foreign", "truncated", "incomplete", "newer"],
)
def test_a_file_that_is_no_model_gets_a_clear_error(content, message):
    Path("model").write_bytes(content)
    with pytest.raises(zk.ZslkitError, match=message):
        zk.load_model("model")


def test_a_model_saved_for_a_gpu_opens_on_the_cpu_on_request(toy):
    model = fit(small("detc", epochs=1), toy).set_params(device="cuda:99")
    model.save("model")
    with pytest.raises(zk.ZslkitError, match='Set device to "cpu"'):
        zk.load_model("model")
    loaded = zk.load_model("model", device="cpu")
    np.testing.assert_array_equal(loaded.predict(*unseen(toy)), model.predict(*unseen(toy)))


def test_saving_replaces_a_model_and_keeps_it_private_but_replaces_no_other_file(toy, monkeypatch):
    monkeypatch.setenv("HOME", str(Path("user").absolute()))
    model = fit(Ridge(), toy)
    model.save("~/model")
    Path("user/model").chmod(0o600)
    model.save("~/model")
    assert (Path("user/model").stat().st_mode & 0o777, Path("~").exists()) == (0o600, False)
    Path("thesis.tex").write_text("years of work")
    with pytest.raises(zk.ZslkitError, match="is not a model"):
        model.save("thesis.tex")
    assert Path("thesis.tex").read_text() == "years of work"


def holds_a_row(model, rows):
    """Whether any saved vector points as one of the rows does, as it was given or as scaled."""
    scaled = scaling.features(Rows.of(rows, "rows"), model.scaling_)
    unit = normalize(torch.cat([torch.tensor(rows), scaled]))
    saved = [tensor.float() for tensor in safetensors.torch.load(state.to_bytes(model)).values()]
    vectors = [t.reshape(-1, rows.shape[1]) for t in saved if t.shape[-1:] == rows.shape[1:]]
    return any(((normalize(v) @ unit.T).abs() > 0.9999).any() for v in vectors)


@pytest.mark.parametrize("name", ZERO_SHOT)
def test_only_the_generators_save_training_rows(name, toy):
    data = suited(name, toy)
    model = fit(brief(name), data)
    assert holds_a_row(model, data.X[data.train]) == (name in ["cvae", "f-clswgan", "cada-vae"])


@pytest.mark.parametrize(("examples", "unlabeled"), [(1, 0), (0, 1), (1, 1), (2, 0), (0, 2)])
@pytest.mark.parametrize("copies", [1, 3])
def test_a_model_from_names_saves_no_row_however_few_it_had(examples, unlabeled, copies):
    rng = np.random.default_rng(0)
    rows, classes = rng.normal(size=(2, 16)).astype("f4"), pd.DataFrame(rng.normal(size=(3, 16)))
    X, pool = (rows[:count].repeat(copies, axis=0) for count in (examples, unlabeled))
    y = np.arange(examples).repeat(copies)
    model = zk.TextGaussian().fit(
        X, y, classes, unlabeled=pool if unlabeled else None, novel=classes.index
    )
    assert not holds_a_row(model, rows)
