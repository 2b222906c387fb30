from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
import yaml

import zslkit as zk
from zslkit import files
from zslkit.methods import registry
from zslkit.protocol import notebook
from zslkit.protocol.params import FOR_COMMANDS, DataOptions, Params


def read(text):
    Path("p.yaml").write_text(text, encoding="utf-8")
    return Params.read(Path("p.yaml"))


def test_settings_that_yaml_leaves_as_text_get_their_types(toy):
    params = read("overrides: {vzsl: {lr: 1e-5, reconstruction: 'false', margin_weight: 2}}")
    model = params.method("vzsl", toy)
    assert (model.lr, model.reconstruction, repr(model.margin_weight)) == (1e-5, False, "2.0")


def test_the_most_specific_override_wins(toy, toy_folder):
    params = read(f"""
        datasets: ['{toy_folder}']
        device: cpu
        overrides:
          DETC:
            toy/att: {{latent: 3}}
            toy/sent: {{latent: 99}}
            TOY: {{hidden: 2, latent: 2}}
            glyphs: {{epochs: 99}}
            epochs: 1
            hidden: 1
            margin: 1
    """)
    model = params.method("detc", toy, margin=4)
    assert (model.epochs, model.hidden, model.latent, model.margin) == (1, 2, 3, 4)
    assert params.method("vzsl", toy).get_params() == zk.VZSL(device="cpu").get_params()


def test_a_file_as_people_type_it_means_the_same():
    loose = "\ufeff# mine\r\n\r\ndatasets: CUB\r\nseeds: '3'\r\nmethods: detc\r\noverrides:\r\n"
    assert read(loose) == read("{datasets: [{data: CUB}], seeds: 3, methods: [detc]}")
    assert read("") == Params()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 3", 'Did you mean "seeds"'),
        ("Seeds: 3", 'Did you mean "seeds"'),
        ("seeds: 0", "seeds: .*greater than 0"),
        ("seeds: 1\njobs: 1\nseeds: 2", 'line 3 sets "seeds" again'),
        ("seeds: [", "not valid YAML"),
        ("seeds = 3", "name: value"),
        ("datasets: []", "datasets: .*at least 1"),
        ("datasets: [{data: CUB, embedding: sent}]", 'Did you mean "embeddings"'),
        ("methods: [dect]", 'Did you mean "detc"'),
        ("overrides: {detc: {epoch: 3}}", 'Did you mean "epochs"'),
        ("overrides: {detc: {CUB: {lr: '0,1'}}}", "lr must be a number"),
        ("overrides: {detc: {CUBB: {lr: 1}}}", 'Did you mean "CUB"'),
        ("overrides: {detc: {glyphs/atr: {lr: 1}}}", 'no embeddings "atr". Did you mean "att"'),
        ("{datasets: CUB, overrides: {detc: {CUB/snt: {lr: 1}}}}", 'Did you mean "sent"'),
        ("overrides: {detc: {glyphs: {lr: 1}, Glyphs: {epochs: 1}}}", '"glyphs" is set again'),
        ("on: validation", '"on" is not a parameter. It is the option --on'),
        ("a: &a [*a]", "over 10,000 values"),
        (
            "0: &0 [x]\n" + "".join(f"{n + 1}: &{n + 1} [{f'*{n}, ' * 9}]\n" for n in range(12)),
            "over 10,000 values",
        ),
        ("device: gpu", "device must be"),
        ("scheduler: [a, b]", "scheduler: Input should be a valid string"),
        ("out: !!python/name:os.system", "not valid YAML"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(text, message):
    with pytest.raises(zk.ZslkitError, match=f"p.yaml.*{message}"):
        read(text)


def test_a_name_that_yaml_would_take_for_a_number_or_a_date_stays_as_typed():
    params = read("{datasets: [2024_01, 1.10, no], out: 2024-13-05, only: [010], seeds: 2}")
    assert [options.data for options in params.datasets] == ["2024_01", "1.10", "no"]
    assert (params.out, params.only, params.seeds) == ("2024-13-05", ["010"], 2)
    shared = read("overrides: {ale: &same {lr: 0.5, calibrate: yes}, sje: {<<: *same}}").overrides
    assert shared["sje"] == {"lr": 0.5, "calibrate": True}


def test_a_tilde_that_names_no_user_is_part_of_the_folders_name(toy):
    zk.run("eszsl", toy, out="~results")
    assert len(list(Path("~results/runs").iterdir())) == 1


def test_papermill_drops_the_notebooks_small_networks_when_it_says_what_to_run():
    def overrides(passed):
        namespace = {"In": [f"# Parameters\n{passed}"], "overrides": "quick.yaml"}
        return notebook.ParametersCell(namespace).read().overrides

    assert (overrides("seeds = 1"), "devise" in overrides("out = 'x'")) == ({}, True)


def test_options_pick_a_dataset_from_the_file_or_name_another():
    params = read("datasets: [SUN, {data: x/CUB, embeddings: sent}, {data: x/CUB, features: f}]")
    assert params.dataset(data="SUN", features="g") == DataOptions(data="SUN", features="g")
    assert params.dataset(embeddings="sent") == DataOptions(data="x/CUB", embeddings="sent")
    assert params.dataset(data="x/CUB", features="f") == DataOptions(data="x/CUB", features="f")
    assert params.dataset(data="FLO") == DataOptions(data="FLO")
    for options in ({}, {"data": "x/CUB"}):
        with pytest.raises(zk.ZslkitError, match="several datasets"):
            params.dataset(**options)


VZSL_STATES = {"hidden": 1000, "latent": 100, "margin_weight": 1, "dropout": 0.2, "temperature": 1}
VZSL_STATES |= {"unlabeled_weight": "per_row", "few_shot_classes": "novel", "balanced": False}
DETC_STATES = {"lr": 1e-5, "batch_size": 64, "margin": 1, "dropout": 0.5, "class_dropout": 0.1}
DETC_STATES |= {"input_dropout": 0, "schedule": "constant", "warmup": 0, "log_var_bound": None}


@pytest.mark.parametrize(
    ("file", "stated"),
    [("detc_paper", DETC_STATES), ("vzsl_paper", VZSL_STATES), ("vzsl_resnet", VZSL_STATES)],
)
@pytest.mark.parametrize("dataset", ["AWA1", "AWA2", "CUB", "SUN", "ImageNet"])
def test_a_papers_file_holds_what_it_states_and_lets_tuning_search_the_rest(
    file, stated, dataset, toy
):
    params, data = Params.read(Path(f"{file}.yaml")), replace(toy, name=dataset)
    method = params.method(file[:4], data)
    assert stated.items() <= method.get_params().items()
    space = params.search_space(method, data, "transductive", shots=3)
    assert "epochs" in space
    assert not space.keys() & stated.keys()
    assert all(getattr(method, name) in values for name, values in space.items())


@pytest.mark.parametrize("file", ["detc_paper", "vzsl_paper", "vzsl_resnet"])
def test_a_papers_file_leaves_no_methods_precision_to_the_hardware(file, toy):
    params = Params.read(Path(f"{file}.yaml"))
    names = registry.METHODS.keys() - set(params.skip)
    assert {params.method(name, toy).precision for name in names} == {"fp32"}


def test_both_files_of_vzsl_run_one_model(toy):
    paper, resnet = (Params.read(Path(f"vzsl_{name}.yaml")) for name in ("paper", "resnet"))
    for data in (replace(toy, name=name) for name in ("AWA1", "CUB", "SUN")):
        assert paper.method("vzsl", data).get_params() == resnet.method("vzsl", data).get_params()


@pytest.mark.parametrize(
    "path", sorted(files.shipped("params").glob("*.yaml")), ids=lambda p: p.name
)
def test_every_shipped_file_is_valid(path):
    assert Params.read(path).model_fields_set == yaml.safe_load(path.read_bytes()).keys()


def test_every_notebook_has_the_same_parameters_and_shares_its_runs_with_quick_yaml():
    sources = {
        cell.source
        for path in files.shipped("notebooks").glob("*.ipynb")
        for cell in nbformat.read(path, as_version=4).cells
        if "parameters" in cell.metadata.get("tags", [])
    }
    assert len(sources) == 1
    values = {}
    exec(sources.pop(), {}, values)
    assert list(values) == [name for name in Params.model_fields if name not in FOR_COMMANDS]
    assert (
        notebook.ParametersCell(values).read().overrides
        == Params.read(Path("quick.yaml")).overrides
    )


def test_a_misspelt_papermill_parameter_is_an_error():
    with pytest.raises(zk.ZslkitError, match='Did you mean "seeds"'):
        zk.Study({"In": ["", "# Parameters\nseed = 3\n"], "seed": 3, "seeds": 1})


def test_a_list_of_overrides_changes_one_value_and_keeps_the_small_networks():
    layers = ["quick.yaml", {"DETC": {"epochs": 5}, "vzsl": {"glyphs": {"latent": 3}}}]
    params, data = notebook.ParametersCell({"overrides": layers}).read(), zk.load()
    detc, vzsl = (params.method(name, data) for name in ("detc", "vzsl"))
    assert (detc.epochs, detc.hidden, vzsl.latent, vzsl.hidden) == (5, 256, 3, 128)


def test_a_study_of_shared_spaces_says_why_it_leaves_a_dataset_out(toy):
    shown = repr(zk.Study({"datasets": ["glyphs", "glyps", toy]}, shared_space=True))
    assert 'Did you mean "glyphs"' in shown
    assert "toy (res101, att) will not be run. It has no shared space." in shown


def test_a_missed_bound_stops_a_test_and_not_a_student(monkeypatch, capsys):
    study = zk.Study({"overrides": "quick.yaml"})
    with pytest.raises(AssertionError, match="should be above 33"):
        study.check("Top-1", 20.0, above=33)
    monkeypatch.setenv("JPY_SESSION_NAME", "01.ipynb")
    study.check("Top-1", 20.0, above=33)
    assert "In the unchanged notebook, that is above 33." in capsys.readouterr().out
